# With ljprof installed: tarantool --name shop-1 --config config.yaml
roles: [roles.ljprof]

groups:
  shop:
    replicasets:
      shop:
        instances:
          shop-1:
            roles_cfg:
              roles.ljprof:
                port: 6060
                history:
                  keep: 3600
                heap: true
