package main

import (
	"errors"
	"os"
	"runtime"
	"runtime/pprof"
)

// profiles writes profiles of the process that it is used in. An empty name asks for none.
type profiles struct {
	CPU, Heap string
	cpuFile   *os.File
}

func (p *profiles) start() (err error) {
	if p.CPU == "" {
		return nil
	}
	if p.cpuFile, err = os.Create(p.CPU); err != nil {
		return err
	}
	return pprof.StartCPUProfile(p.cpuFile)
}

// stop ends the CPU profile, and writes the heap as it is now.
func (p *profiles) stop() error {
	if p.cpuFile != nil {
		pprof.StopCPUProfile()
		if err := p.cpuFile.Close(); err != nil {
			return err
		}
	}
	if p.Heap == "" {
		return nil
	}
	file, err := os.Create(p.Heap)
	if err != nil {
		return err
	}
	runtime.GC() // the profile is as of the last collection
	return errors.Join(pprof.WriteHeapProfile(file), file.Close())
}

// during does some work between start and stop.
func (p *profiles) during(work func() error) error {
	if err := p.start(); err != nil {
		return err
	}
	return errors.Join(work(), p.stop())
}
