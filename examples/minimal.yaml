# One master and two edge hosts. User, key and jump host come from ~/.ssh/config and the agent, as they do for ssh.
hosts:
  master: [10.0.0.10]
  edge: [192.168.1.21, pi@192.168.1.22:2222]
