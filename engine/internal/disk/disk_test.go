package disk_test

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/viewd-db/viewd/engine/internal/disk"
	"github.com/viewd-db/viewd/engine/internal/disk/disktest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func put(folder disk.Folder, name, content string) error {
	return disk.WriteAtomically(folder, name, func(w io.Writer) error {
		_, err := io.WriteString(w, content)
		return err
	})
}

func get(t *testing.T, folder disk.Folder, name string) string {
	t.Helper()
	file, err := folder.Open(name)
	must(t, err)
	size, err := file.Size()
	must(t, err)
	b, err := io.ReadAll(io.NewSectionReader(file, 0, size))
	must(t, errors.Join(err, file.Close()))
	return string(b)
}

func TestBothDisksBehaveAlike(t *testing.T) {
	system, err := disk.OpenFolder(filepath.Join(t.TempDir(), "not", "yet"))
	must(t, err)
	for _, folder := range []disk.Folder{system, disktest.New(1).Folder()} {
		must(t, errors.Join(put(folder, "b", "replaced"), put(folder, "b", "hello"), put(folder, "a", ""), put(folder, "c.tmp", "")))
		file, err := folder.Edit("b")
		must(t, err)
		must(t, file.Truncate(2))
		_, err = file.WriteAt([]byte("!"), 3)
		must(t, errors.Join(err, file.Sync(), file.Close(), disk.RemoveLeftovers(folder)))
		if names, _ := folder.List(); !slices.Equal(names, []string{"a", "b"}) || get(t, folder, "b") != "he\x00!" {
			t.Errorf("%T has %q, and %q in b", folder, names, get(t, folder, "b"))
		}
		if _, err := folder.Open("c"); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%T: %v", folder, err)
		}
		for range 2 {
			held, err := folder.Lock()
			must(t, err)
			if _, err := folder.Lock(); !errors.Is(err, disk.ErrLocked) {
				t.Errorf("%T, locked twice: %v", folder, err)
			}
			must(t, held.Close())
		}
	}
}

func TestAClosedLockIsFreeThoughTheProgramStartsOthers(t *testing.T) {
	folder, err := disk.OpenFolder(t.TempDir())
	must(t, err)
	ran := make(chan error, 1)
	go func() {
		var err error
		for range 30 {
			err = errors.Join(err, exec.CommandContext(t.Context(), os.Args[0], "-test.list=^$").Run())
		}
		ran <- err
	}()
	for len(ran) == 0 {
		held, err := folder.Lock()
		must(t, err)
		must(t, held.Close())
	}
	must(t, <-ran)
}

func TestWriteIsAtomic(t *testing.T) {
	old, fresh := strings.Repeat("o", 2000), strings.Repeat("n", 3000)
	for seed := range uint64(300) {
		d := disktest.New(seed)
		must(t, put(d.Folder(), "f", old))
		d.FailAt(1+int(seed%7), []error{disktest.ErrCrashed, disktest.ErrFull, disktest.ErrIO}[seed%3])
		err := put(d.Folder(), "f", fresh)
		d.PowerCut()
		if got := get(t, d.Folder(), "f"); got != fresh && (got != old || err == nil) {
			t.Fatalf("seed %d: %d bytes after %v", seed, len(got), err)
		}
	}
}

// A fake that lost nothing would let every test on it pass.
func TestFakeLosesAnySectors(t *testing.T) {
	for _, failSync := range []bool{false, true} {
		outcomes := map[[2]byte]bool{}
		for seed := range uint64(200) {
			d := disktest.New(seed)
			must(t, put(d.Folder(), "f", strings.Repeat("o", 2*disktest.SectorSize)))
			file, err := d.Folder().Edit("f")
			must(t, err)
			_, err = file.WriteAt([]byte("nn"), disktest.SectorSize-1)
			must(t, err)
			if failSync {
				d.FailAt(1, disktest.ErrIO)
				if first, second := file.Sync(), file.Sync(); first == nil || second != nil {
					t.Fatalf("the syncs gave %v and %v", first, second)
				}
			}
			d.PowerCut()
			outcomes[[2]byte([]byte(get(t, d.Folder(), "f")[disktest.SectorSize-1:]))] = true
		}
		if len(outcomes) != 4 {
			t.Errorf("two sectors ended in only %v", outcomes)
		}
	}
}

func TestFakeLosesAnyNames(t *testing.T) {
	outcomes := map[string]bool{}
	for seed := range uint64(300) {
		d := disktest.New(seed)
		folder := d.Folder()
		must(t, errors.Join(put(folder, "a", ""), put(folder, "b", ""), folder.Remove("a"), folder.Rename("b", "c")))
		_, err := folder.Create("d")
		must(t, err)
		d.PowerCut()
		names, err := d.Folder().List()
		must(t, err)
		outcomes[strings.Join(names, "")] = true
	}
	if len(outcomes) != 8 {
		t.Errorf("three changes ended in only %v", outcomes)
	}
}
