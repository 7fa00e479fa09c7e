package debuginfod

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// cache is elfutils' cache directory. It holds BUILDID/NAME, where an empty file records
// that no server had it, and a few files of settings, each a number of seconds.
type cache string

func findCache() (cache, error) {
	if dir := os.Getenv("DEBUGINFOD_CACHE_PATH"); dir != "" {
		return cache(dir), nil
	}
	if home, err := os.UserHomeDir(); err == nil {
		old := filepath.Join(home, ".debuginfod_client_cache")
		if _, err := os.Stat(old); err == nil {
			return cache(old), nil
		}
	}
	dir, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("debuginfod has no cache directory (%w): set DEBUGINFOD_CACHE_PATH", err)
	}
	return cache(filepath.Join(dir, "debuginfod_client")), nil
}

// sourceCacheNames returns a source file's names in elfutils' present, hashed scheme and in its older one.
func sourceCacheNames(path string) []string {
	const maxTail, maxName = 117, 255
	hash := uint32(5381)
	tail := []byte(path)
	for i, b := range tail {
		hash = hash*33 + uint32(int8(b))
		plain := 'a' <= b && b <= 'z' || 'A' <= b && b <= 'Z' || '0' <= b && b <= '9' || b == '.' || b == '-' || b == '_'
		if !plain {
			tail[i] = '#'
		}
	}
	names := []string{fmt.Sprintf("source-%08x-%s", hash, tail[max(0, len(tail)-maxTail):])}
	if old := "source" + strings.NewReplacer("/", "##", "#", "#_").Replace(path); len(old) <= maxName {
		names = append(names, old)
	}
	return names
}

func (c cache) path(parts ...string) string {
	return filepath.Join(string(c), filepath.Join(parts...))
}

// open returns a's cached file if it passes a.check. Otherwise it reports whether a recent miss is cached.
func (c cache) open(a artifact) (file *os.File, missing bool) {
	for _, name := range a.cacheNames {
		path := c.path(a.buildID, name)
		info, err := os.Stat(path)
		if err != nil || !info.Mode().IsRegular() {
			continue
		}
		if info.Size() == 0 {
			missing = missing || time.Since(info.ModTime()) < c.setting("cache_miss_s", 10*time.Minute)
			continue
		}
		if file, err = os.Open(path); err != nil {
			continue
		}
		if a.check(file) == nil {
			_ = os.Chtimes(path, time.Now(), time.Time{}) // cleaning goes by access time, which mounts often do not keep
			return file, false
		}
		file.Close()
	}
	return nil, missing
}

// store writes to a temporary file, and renames it only once it is complete and passes a.check.
func (c cache) store(a artifact, write func(io.Writer) error) (_ *os.File, err error) {
	if err := os.MkdirAll(c.path(a.buildID), 0o700); err != nil {
		return nil, fmt.Errorf("%w; set DEBUGINFOD_CACHE_PATH to a writable directory", err)
	}
	// The name matches artifactPattern, so clean removes a file that a crash leaves behind.
	file, err := os.CreateTemp(c.path(a.buildID), "debuginfo.*")
	if err != nil {
		return nil, fmt.Errorf("%w; set DEBUGINFOD_CACHE_PATH to a writable directory", err)
	}
	defer os.Remove(file.Name())
	defer file.Close()
	if err := write(file); err != nil {
		return nil, err
	}
	if err := errors.Join(a.check(file), file.Chmod(0o400), file.Sync()); err != nil {
		return nil, err
	}
	path := c.path(a.buildID, a.cacheNames[0])
	if err := os.Rename(file.Name(), path); err != nil {
		return nil, err
	}
	for _, name := range a.cacheNames[1:] {
		// Other names only save other programs a download.
		_ = os.Remove(c.path(a.buildID, name))
		_ = os.Link(path, c.path(a.buildID, name))
	}
	return os.Open(path)
}

// recordMiss caches a miss as an empty file. Errors are ignored: the servers are then asked again.
func (c cache) recordMiss(a artifact) {
	_ = os.MkdirAll(c.path(a.buildID), 0o700)
	for _, name := range a.cacheNames {
		path := c.path(a.buildID, name)
		if info, err := os.Stat(path); err == nil && info.Size() == 0 {
			_ = os.Remove(path)
		}
		// Never over a file that another program has just fetched.
		if file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL, 0o600); err == nil {
			file.Close()
		}
	}
}

func (c cache) setting(name string, fallback time.Duration) time.Duration {
	text, err := os.ReadFile(c.path(name))
	if err != nil {
		return fallback
	}
	seconds, err := strconv.ParseUint(strings.TrimSpace(string(text)), 10, 32)
	if err != nil {
		return fallback
	}
	return time.Duration(seconds) * time.Second
}

// clean removes long-unused files when it is due, as every client of the cache does.
// The mtime of cache_clean_interval_s is the time of the last cleaning.
func (c cache) clean() {
	const intervalFile, day = "cache_clean_interval_s", 24 * time.Hour
	info, err := os.Stat(c.path(intervalFile))
	if err != nil {
		_ = os.MkdirAll(string(c), 0o700)
		_ = os.WriteFile(c.path(intervalFile), fmt.Append(nil, int(day.Seconds())), 0o644)
		return
	}
	if time.Since(info.ModTime()) < c.setting(intervalFile, day) {
		return
	}
	_ = os.Chtimes(c.path(intervalFile), time.Time{}, time.Now())
	oldest := time.Now().Add(-c.setting("max_unused_age_s", 7*day))
	builds, _ := os.ReadDir(string(c))
	for _, build := range builds {
		if build.IsDir() && buildIDPattern.MatchString(build.Name()) {
			removeUnused(c.path(build.Name()), oldest)
		}
	}
}

var artifactPattern = regexp.MustCompile(`^(debuginfo|executable|source|section|hdr-)`)

func removeUnused(dir string, oldest time.Time) {
	files, _ := os.ReadDir(dir)
	for _, file := range files {
		info, err := file.Info()
		if err != nil || !artifactPattern.MatchString(file.Name()) {
			continue
		}
		if time.Unix(info.Sys().(*syscall.Stat_t).Atim.Unix()).Before(oldest) {
			_ = os.Remove(filepath.Join(dir, file.Name()))
		}
	}
	_ = os.Remove(dir) // only if empty
}
