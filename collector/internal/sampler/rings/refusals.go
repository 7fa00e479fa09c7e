package rings

import (
	"errors"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/proffs/proffs/collector/internal/event"
	"github.com/proffs/proffs/collector/internal/option"
	"github.com/proffs/proffs/collector/internal/perf"
	"github.com/proffs/proffs/collector/internal/sampler"
	"github.com/proffs/proffs/collector/refusal"
)

// sysctl returns a setting under /proc/sys/kernel, for a message.
func sysctl(name string) string {
	value, err := os.ReadFile("/proc/sys/kernel/" + name)
	if err != nil {
		return "unreadable"
	}
	return strings.TrimSpace(string(value))
}

// PrivilegeHint says how to get what the kernel gives at a perf_event_paranoid level.
func PrivilegeHint(level int) string {
	return "run proffs as root or with " + neededCapability() + ", or set the sysctl kernel.perf_event_paranoid to " +
		strconv.Itoa(level) + " (it is " + sysctl("perf_event_paranoid") + ")"
}

func neededCapability() string {
	return capabilityAt(sysctl("perf_event_paranoid"), sysctl("cap_last_cap"))
}

// capabilityAt names the capability that opens perf events. CAP_PERFMON came in Linux 5.8, and the levels over 2, which
// Debian and Ubuntu add, admit only CAP_SYS_ADMIN.
func capabilityAt(paranoid, lastCapability string) string {
	level, _ := strconv.Atoi(paranoid)
	if last, err := strconv.Atoi(lastCapability); level > 2 || err == nil && last < unix.CAP_PERFMON {
		return "CAP_SYS_ADMIN"
	}
	return "CAP_PERFMON"
}

func explainNoPerf(err error) error {
	switch {
	case errors.Is(err, unix.EACCES):
		return refusal.New(refusal.Denied, "this user may not use perf events; %s", PrivilegeHint(2))
	case errors.Is(err, unix.EPERM):
		return refusal.New(refusal.Denied, "perf_event_open is blocked, as a container's seccomp filter does; give the container %s", neededCapability())
	case errors.Is(err, unix.ENOSYS):
		return refusal.New(refusal.Unsupported, "this kernel has no perf events; it needs CONFIG_PERF_EVENTS")
	}
	return refusal.New(refusal.Failed, "the kernel opens no perf event: %w", err)
}

// checkPrivilege refuses what the kernel would, or would silently count as nothing.
func checkPrivilege(d sampler.Definition, features perf.Features) error {
	o := d.Options
	switch {
	case !features.Kernel && (o.Kernel == option.On || o.User == option.Off):
		return refusal.New(refusal.Denied, "this user may not sample the kernel; %s", PrivilegeHint(1))
	case !features.Kernel && happensInKernel(d.Event):
		return refusal.New(refusal.Denied, "%s happens in the kernel, which this user may not sample; %s", d.Event.Name, PrivilegeHint(1))
	case o.Kernel == option.Off && happensInKernel(d.Event) && !isSystemCall(d.Event):
		return refusal.New(refusal.Invalid, "%s happens in the kernel, so kernel=off would count nothing; drop that option", d.Event.Name)
	case !features.WholeMachine && o.Cgroup != "":
		return refusal.New(refusal.Denied, "this user may not watch a cgroup; use pid=, or %s", PrivilegeHint(0))
	}
	if limit, err := strconv.ParseInt(sysctl("perf_event_max_sample_rate"), 10, 64); err == nil && o.Hz > limit {
		return refusal.New(refusal.OutOfRange,
			"hz=%d is over the kernel's limit; use at most %d, or raise the sysctl kernel.perf_event_max_sample_rate", o.Hz, limit)
	}
	return nil
}

// isSystemCall picks the tracepoints that the kernel may report with the program's registers.
func isSystemCall(e event.Event) bool { return strings.HasPrefix(e.Name, "syscalls:") }

func happensInKernel(e event.Event) bool {
	if e.Kind != event.Software {
		return e.Kind.Traits().InKernel
	}
	config := e.Encodings[0].Config
	return config == unix.PERF_COUNT_SW_CONTEXT_SWITCHES || config == unix.PERF_COUNT_SW_CPU_MIGRATIONS || e.Name == "cgroup-switches"
}

// explainOpen turns the errno of perf_event_open into a cause and a next step.
func (d *Driver) explainOpen(err error, def sampler.Definition) error {
	if _, explained := errors.AsType[*refusal.Error](err); explained {
		return err
	}
	name := def.Event.Name
	thread, ofThread := errors.AsType[*perf.ThreadError](err)
	switch {
	case errors.Is(err, perf.ErrLockedMemory):
		return refusal.New(refusal.NoResources, "no locked memory is left for this counter's rings; delete a counter, lower "+
			"stack-bytes, or raise ulimit -l or the sysctl kernel.perf_event_mlock_kb (it is %s)", sysctl("perf_event_mlock_kb"))
	case errors.Is(err, perf.ErrFilter):
		return explainFilter(def.Options.Filter, d.Machine.Fields(def.Event))
	case errors.Is(err, unix.EMFILE), errors.Is(err, unix.ENFILE):
		return sampler.OutOfDescriptors()
	case errors.Is(err, unix.EPERM) && def.Event.Kind == event.Hardware && d.Features.WholeMachine && leavesModeOut(def.Options):
		return refusal.New(refusal.Unsupported, "this machine cannot count %s for the kernel and programs apart; drop kernel=off or user=off", name)
	case errors.Is(err, os.ErrPermission) && ofThread && def.Launcher == 0 && !d.Features.WholeMachine:
		return refusal.New(refusal.Denied, "process %d is another user's, or setuid; run proffs as root or with %s", thread.TID, neededCapability())
	case errors.Is(err, os.ErrPermission):
		return refusal.New(refusal.Denied, "this user may not count %s; %s", name, PrivilegeHint(-1))
	case errors.Is(err, unix.EBUSY):
		return refusal.New(refusal.Busy, "another profiler has the counters for %s to itself; stop it, or use cpu-clock", name)
	case errors.Is(err, unix.EINTR) && def.Event.Kind.Traits().ProbesFile:
		return refusal.New(refusal.Busy, "the probe of %s has been enabled in tracefs, and cannot serve both; disable it there", name)
	case errors.Is(err, unix.ENOSYS):
		return refusal.New(refusal.Unsupported, "this kernel cannot copy stacks; give the option stacks=fp")
	case errors.Is(err, unix.ENOENT) && def.Options.Cgroup != "" && def.Event.Kind != event.Hardware:
		return refusal.New(refusal.Unsupported, "this cgroup has no perf_event controller; if the cgroups were mounted anew, mount proffs again, or else use pid=")
	case errors.Is(err, unix.ENOENT), errors.Is(err, unix.ENODEV):
		return refusal.New(refusal.Unsupported, "this machine cannot count %s; cpu-clock works everywhere, and the file events lists the rest", name)
	case (errors.Is(err, unix.EOPNOTSUPP) || errors.Is(err, unix.EINVAL)) && !def.Options.CountOnly:
		return refusal.New(refusal.Unsupported, "the kernel cannot take samples of %s with these options; try count-only, or use cpu-clock", name)
	case errors.Is(err, unix.EOPNOTSUPP), errors.Is(err, unix.EINVAL):
		return refusal.New(refusal.Unsupported, "the kernel cannot count %s with these options; try it without pid, kernel and user", name)
	}
	return refusal.New(refusal.Failed, "the kernel did not open %s: %w", name, err)
}

func leavesModeOut(o option.Counter) bool { return o.Kernel == option.Off || o.User == option.Off }

// testedField finds the name on the left of a filter's comparison.
var testedField = regexp.MustCompile(`(?:^|[(!]|&&|\|\|)\s*([A-Za-z_]\w*)`)

// explainFilter guesses at the cause, since the kernel gives perf events none.
func explainFilter(filter string, fields []string) error {
	cause := "one looks like 'filter=fd == 1 && count > 100', with ~ for a glob"
	for _, match := range testedField.FindAllStringSubmatch(filter, -1) {
		if name := match[1]; !slices.Contains(fields, name) && !strings.EqualFold(name, "comm") && !strings.EqualFold(name, "cpu") {
			cause = "there is no field " + name + refusal.DidYouMean(name, fields)
			break
		}
	}
	return refusal.New(refusal.Invalid, "the kernel refused the filter %q (this event's fields are %s); %s", filter, strings.Join(fields, ", "), cause)
}
