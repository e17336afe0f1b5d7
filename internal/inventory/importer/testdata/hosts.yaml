all:
  vars:
    ansible_user: ubuntu
  children:
    masters:
      hosts:
        m1: {ansible_host: 10.0.0.10}
    cloud:
      hosts:
        gw:
          ansible_host: 10.0.0.20
          ansible_port: 2222
    edge:
      children:
        berlin:
          vars:
            ansible_user: pi
            ansible_ssh_common_args: -J admin@gw.example.com
          hosts:
            till_1:
              ansible_host: 192.168.1.21
            cam[08:10].example.com:
