#cloud-config
write_files:
  - path: /root/yurtfleet-enroll.sh
    permissions: "0600"
    content: {{json .}}
runcmd:
  - [sh, -c, 'sh "$0"; status=$?; rm "$0"; exit $status', /root/yurtfleet-enroll.sh]
