package disk

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// lockName is an empty file that is never removed: a process that had just opened it would lock a file with no name.
const lockName = "lock"

// OpenFolder returns a folder of the operating system. It makes the folder and its parents, durably, if they are missing.
func OpenFolder(path string) (Folder, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	if err := makeFolder(path); err != nil {
		return nil, err
	}
	return systemFolder(path), nil
}

func makeFolder(path string) error {
	info, err := os.Stat(path)
	if err == nil && !info.IsDir() {
		return fmt.Errorf("%s is not a folder", path)
	}
	parent := filepath.Dir(path)
	if !errors.Is(err, fs.ErrNotExist) || parent == path {
		return err
	}
	if err := makeFolder(parent); err != nil {
		return err
	}
	if err := os.Mkdir(path, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return syncFolder(parent)
}

type systemFolder string

func (f systemFolder) Path(name string) string        { return filepath.Join(string(f), name) }
func (f systemFolder) Open(name string) (File, error) { return f.open(name, os.O_RDONLY) }
func (f systemFolder) Edit(name string) (File, error) { return f.open(name, os.O_RDWR) }
func (f systemFolder) Rename(from, to string) error   { return rename(f.Path(from), f.Path(to)) }
func (f systemFolder) Remove(name string) error       { return os.Remove(f.Path(name)) }
func (f systemFolder) Sync() error                    { return syncFolder(string(f)) }

func (f systemFolder) Create(name string) (File, error) {
	return f.open(name, os.O_RDWR|os.O_CREATE|os.O_TRUNC)
}

func (f systemFolder) open(name string, flags int) (File, error) {
	file, err := os.OpenFile(f.Path(name), flags, 0o600)
	if err != nil {
		return nil, err
	}
	return systemFile{file}, nil
}

func (f systemFolder) List() ([]string, error) {
	entries, err := os.ReadDir(string(f))
	var names []string
	for _, entry := range entries {
		if !entry.IsDir() {
			names = append(names, entry.Name())
		}
	}
	return names, err
}

func (f systemFolder) Lock() (io.Closer, error) {
	file, err := os.OpenFile(f.Path(lockName), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	if err := control(file, "lock", lock); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return heldLock{file}, nil
}

type heldLock struct{ file *os.File }

// Close unlocks first, as closing the file may not. A process that the program is starting shares
// its open files for a moment, and Windows frees the locks of a closed file in its own time.
func (l heldLock) Close() error {
	return errors.Join(control(l.file, "unlock", unlock), l.file.Close())
}

type systemFile struct{ *os.File }

func (f systemFile) Sync() error { return syncData(f.File) }

func (f systemFile) Size() (int64, error) {
	info, err := f.Stat()
	if err != nil {
		return 0, err
	}
	return info.Size(), nil
}

// control makes a system call on a file, which stays open meanwhile.
func control(file *os.File, op string, call func(fd uintptr) error) error {
	raw, err := file.SyscallConn()
	if err != nil {
		return err
	}
	if closed := raw.Control(func(fd uintptr) { err = call(fd) }); closed != nil {
		err = closed
	}
	if err != nil {
		return &fs.PathError{Op: op, Path: file.Name(), Err: err}
	}
	return nil
}
