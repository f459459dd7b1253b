-- The start of a server that shop.service runs. systemd sets both variables.
box.cfg({})

local ljprof = require('ljprof')
assert(ljprof.history.start({dir = os.getenv('STATE_DIRECTORY') .. '/ljprof', keep = '24h'}))
assert(ljprof.serve({port = 6060, token_file = os.getenv('CREDENTIALS_DIRECTORY') .. '/ljprof-token'}))
