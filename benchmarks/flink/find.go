package flink

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
)

// Variable is the environment variable that names the folder where Flink is installed.
// The default is viewd/flink in the user's cache folder.
const Variable = "VIEWD_BENCHMARK_FLINK"

const version = "2.2.0"

// ErrMissing means that this machine can't run Flink as it is.
var ErrMissing = errors.New("Flink is skipped") //nolint:staticcheck // a name

// find returns the class path of Flink's jars.
func find() (string, error) {
	if runtime.GOOS != "linux" {
		return "", fmt.Errorf("%w: timing it needs Linux", ErrMissing)
	}
	home := os.Getenv(Variable)
	if home == "" {
		cache, err := os.UserCacheDir()
		if err != nil {
			return "", fmt.Errorf("%w: set %s, as %w", ErrMissing, Variable, err)
		}
		home = filepath.Join(cache, "viewd", "flink")
	}
	lib, err := filepath.Abs(filepath.Join(home, "pyflink", "lib"))
	if err != nil {
		return "", err
	}
	if _, err := os.Stat(filepath.Join(lib, "flink-dist-"+version+".jar")); err != nil {
		return "", fmt.Errorf("%w: install it with: micromamba create -y -p %q -c conda-forge --no-deps apache-flink-libraries=%s",
			ErrMissing, home, version)
	}
	if _, err := exec.LookPath("javac"); err != nil {
		return "", fmt.Errorf("%w: it needs a JDK, such as from: apt-get install openjdk-17-jdk-headless", ErrMissing)
	}
	return filepath.Join(lib, "*"), nil
}
