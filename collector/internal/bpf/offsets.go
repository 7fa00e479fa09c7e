package bpf

import (
	"errors"
	"fmt"
	"os"

	"github.com/cilium/ebpf/btf"
)

// offsets is struct offsets of sample.bpf.c. Finding them once spares each load a reading of the kernel's BTF.
type offsets struct {
	TaskMM, TaskParent, TaskLeader, TaskPID, TaskExecID, TaskThreadPointer uint32
	TaskPerfContexts, TaskPerfContextCount                                 uint32
	MMStartStack, PIDLevel, PIDNumbers, NamespaceInode                     uint32
	VMAFile, TaskStack                                                     uint32
}

func findOffsets() (offsets, error) {
	kernel, err := btf.LoadKernelSpec()
	if errors.Is(err, btf.ErrNotSupported) {
		return offsets{}, errors.New("BPF needs /sys/kernel/btf/vmlinux, which a kernel has if it is built with CONFIG_DEBUG_INFO_BTF")
	} else if errors.Is(err, os.ErrPermission) {
		return offsets{}, ErrPrivilege
	} else if err != nil {
		return offsets{}, fmt.Errorf("the kernel's BTF could not be read (%w)", err)
	}
	var lastType btf.Type
	offsetOf := func(name string, path ...string) (offset uint32) {
		var structure *btf.Struct
		if err == nil {
			err = kernel.TypeByName(name, &structure)
		}
		for lastType = structure; len(path) > 0 && err == nil; path = path[1:] {
			member, found := memberOf(lastType, path[0])
			if !found {
				err = fmt.Errorf("struct %s has no %s", name, path[0])
			}
			offset, lastType = offset+member.Offset.Bytes(), member.Type
		}
		return offset
	}
	o := offsets{
		TaskMM: offsetOf("task_struct", "mm"), TaskParent: offsetOf("task_struct", "real_parent"),
		TaskLeader: offsetOf("task_struct", "group_leader"), TaskPID: offsetOf("task_struct", "thread_pid"),
		TaskExecID: offsetOf("task_struct", "self_exec_id"), TaskThreadPointer: offsetOf("task_struct", host.threadPointer...),
		MMStartStack: offsetOf("mm_struct", "start_stack"), NamespaceInode: offsetOf("pid_namespace", "ns", "inum"),
		PIDLevel: offsetOf("pid", "level"), PIDNumbers: offsetOf("pid", "numbers"), VMAFile: offsetOf("vm_area_struct", "vm_file"),
		TaskStack: offsetOf("task_struct", "stack"),
	}
	o.TaskPerfContexts, o.TaskPerfContextCount = offsetOf("task_struct", "perf_event_ctxp"), 1
	if contexts, ok := lastType.(*btf.Array); ok {
		o.TaskPerfContextCount = contexts.Nelems
	}
	if err != nil {
		return offsets{}, fmt.Errorf("this kernel's types are not what the BPF program expects (%w)", err)
	}
	return o, nil
}

// memberOf looks into members that have no name, as C does.
func memberOf(in btf.Type, name string) (btf.Member, bool) {
	var members []btf.Member
	switch composite := btf.UnderlyingType(in).(type) {
	case *btf.Struct:
		members = composite.Members
	case *btf.Union:
		members = composite.Members
	}
	for _, member := range members {
		if member.Name == name {
			return member, true
		}
		if member.Name != "" {
			continue
		}
		if inner, found := memberOf(member.Type, name); found {
			inner.Offset += member.Offset
			return inner, true
		}
	}
	return btf.Member{}, false
}
