package sim

import (
	"slices"
	"strings"
)

// changeCall has the functions that change files, units, images and settings, or wait for them.
func (s *script) changeCall(name string, args []string) error {
	switch name {
	case "put_file":
		s.put(args[0], file{args[1], args[2]})
	case "put_artifact":
		mode := "755"
		if len(args) > 2 {
			mode = args[2]
		}
		s.put(args[0], file{mode, s.store[args[1]]})
		return s.requireStored(args[1])
	case "put_symlink":
		if !s.has(args[0]) {
			s.put(args[0], s.files[args[1]])
		}
	case "lend_tool":
		s.write(stateFolder+"/tools/"+args[0], s.store[args[1]])
		return s.requireStored(args[1])
	case "keep":
		s.put(stateFolder+"/kept"+args[0], s.files[args[0]])
	case "restore_kept":
		s.put(args[0], s.files[stateFolder+"/kept"+args[0]])
	case "restore_static_pod":
		s.put(manifest(args[0]), s.files[stateFolder+"/kept"+manifest(args[0])])
	case "give_back":
		if i := slices.IndexFunc(s.journal, func(e entry) bool { return e.kind == "path" && e.name == args[0] }); i >= 0 {
			s.claimPath(args[0])
			s.journal[i].undo()
		}
	case "allow_swap":
		for _, path := range args {
			s.claimPath(path)
			s.remove(path)
		}
	case "put_block":
		s.record("block", args[0], s.world.newID("list"), restorer(s.blocks, args[0]))
		s.blocks[args[0]] = args[1]
	case "set_sysctl":
		s.record("sysctl", args[0], "0", restorer(s.sysctls, args[0]))
		s.sysctls[args[0]] = args[1]
	case "load_module", "load_any_module":
		s.record("module", args[0], "-", restorer(s.modules, args[0]))
		s.modules[args[0]] = "loaded"
	case "import_image":
		s.addImage(args[0], args[1])
		return s.requireStored(args[2])
	case "alias_image":
		s.addImage(args[0], args[2])
	case "undo_upload":
		delete(s.store, args[0])
	case "start_unit":
		if !s.has(unitFolder + args[0]) {
			return failure(args[0] + " did not start; it has no unit file")
		}
		if s.claimStart(args[0]); args[1] == "restart" || !s.units[args[0]].active {
			s.start(args[0])
		}
	case "systemctl":
		if args[0] == "stop" {
			s.stop(args[1])
		} else {
			s.start(args[1])
		}
	case "await_runtime", "await_images":
		return s.requireRunning(runtimeUnit)
	case "await_hub":
		return s.requireRunning(hubUnit)
	case "await_kubelet":
		return s.requireRunning(kubeletUnit)
	case "kubelet_uses":
		if strings.Contains(s.read(kubeletFlags), "/var/lib/openyurt/kubelet.conf") != (args[1] == "hub") {
			return failure("the kubelet does not take its --kubeconfig from " + kubeletFlags)
		}
	case "await_static_pod", "await_kubelets_own":
		if !s.has(manifest(args[0])) {
			return failure(args[0] + " was not ready")
		}
	case "fetch_offered":
		content := s.world.hostAt(args[0]).offered(args[2])
		if content == "" {
			return failure(args[0] + " did not send the file")
		}
		s.store[args[2]] = content
	case "exec":
		s.println(s.Name)
	case "mkdir", "await_imports", "hasten_hub", "renew_hub_certificate", "restart_static_pod", "prefer_live_master", "refuse_upgraded", "unpin_images",
		"stop_containers", "run_hook", "turn_swap_off", "add_ufw", "add_firewalld", "offer", "stop_serving", "check_sshd":
		// These show only in the record of calls.
	default:
		return errUnknown
	}
	return nil
}

func (s *script) put(path string, f file) {
	s.claimPath(path)
	s.files[path] = f
}

func (s *script) addImage(socket, name string) {
	if s.images[name] == "" {
		s.record("image", name, socket, restorer(s.images, name))
		s.images[name] = "present"
	}
}

func (h *Host) requireStored(sum string) error {
	if _, stored := h.store[sum]; !stored {
		return failure("the store lacks " + sum)
	}
	return nil
}

func (h *Host) requireRunning(name string) error {
	if !h.units[name].active {
		return failure(name + " is not running")
	}
	return nil
}

// offered returns what the host could pass on to its site.
func (h *Host) offered(sum string) string {
	if h.off {
		return ""
	}
	for _, f := range h.files {
		if f.mode == "755" && digest(f.content) == sum {
			return f.content
		}
	}
	return h.store[sum]
}
