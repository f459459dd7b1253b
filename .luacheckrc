std = 'luajit'
max_line_length = 120
exclude_files = {'build', 'node_modules'}
-- Tarantool's globals. The drop-in may set `misc`.
read_globals = {'box', '_TARANTOOL'}
globals = {'misc'}
files['examples/nginx'] = {std = 'luajit+ngx_lua'}
