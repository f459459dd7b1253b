// The labels of requests on nginx.
import assert from 'node:assert/strict';
import {randomUUID} from 'node:crypto';
import {connect as connectHttp2} from 'node:http2';
import {connect} from 'node:net';
import {tmpdir} from 'node:os';
import {test} from 'node:test';

import {get, openConnection, until} from '../http/client.mjs';
import {START} from './profiling.mjs';
import {countIn, stacks, startShop} from './shop.mjs';

/** Repeats `act` until each name has samples, all of which must then have its labels. */
async function assertLabels({profiler, errors}, act, expected) {
  await get(profiler, START);
  await until(async () => {
    await act();
    const lines = await stacks(profiler);
    return Object.keys(expected).every((name) => countIn(lines, name) >= 10);
  });
  const {json: report} = await get(profiler, '/profile/stop');
  assert.doesNotMatch(report.warnings.join(), /nginx/);
  const all = await stacks(profiler);
  for (const [name, labels] of Object.entries(expected)) {
    for (const label of Object.entries(labels).map((pair) => pair.join(':'))) {
      assert.equal(countIn(await stacks(profiler, label), name), countIn(all, name), `${name} under ${label}`);
    }
  }
  assert.equal(errors(), '');
}

const PHASES = String.raw`
  server_rewrite_by_lua_block { shop.burn('server') }
  location /all {
    set_by_lua_block $unused { shop.burn('set') }
    rewrite_by_lua_block { shop.burn('rewrite') }
    access_by_lua_block { ngx.sleep(0.001) shop.burn('access') }
    content_by_lua_block {
      ngx.location.capture('/users/7')
      ngx.say('the filters run inside this call')
      shop.burn('content')
      coroutine.wrap(shop.burn)('wrapped')
      ngx.thread.wait(ngx.thread.spawn(shop.burn, 'thread'))
      ngx.timer.at(0, function() shop.burn('timer') end)
    }
    header_filter_by_lua_block { shop.burn('header') }
    body_filter_by_lua_block { coroutine.wrap(shop.burn)('body') }
    log_by_lua_block { shop.burn('log') }
  }
  location ~ ^/users/(\d+)$ { content_by_lua_block { shop.burn('subrequest') } }
  location = /moved { content_by_lua_block { shop.burn('before') ngx.exec('@new') } }
  location @new { content_by_lua_block { shop.burn('after') } }
  location /proxied {
    proxy_pass http://chosen/users/1;
  }
  location /own { content_by_lua_block { require('ljprof').with_labels({location = 'mine'}, shop.burn, 'own') } }`;

const BALANCER = `upstream chosen {
  server 127.0.0.1:1 down;
  balancer_by_lua_block {
    shop.burn('balancer')
    assert(require('ngx.balancer').set_current_peer('127.0.0.1', ngx.var.server_port))
  }
}`;

for (const [where, initByLua] of Object.entries({workers: '', master: "require('ljprof')"})) {
  test(`location and phase hold everywhere, when loaded in the ${where}`, async (t) => {
    const shop = await startShop(t, {locations: PHASES, http: BALANCER, initByLua});
    const all = (phase) => ({location: '/all', phase});
    await assertLabels(shop, () => Promise.all(['/all', '/moved', '/proxied', '/own'].map((path) => shop.visit(path))), {
      server: {location: '', phase: 'server_rewrite'},
      set: all('set'),
      rewrite: all('rewrite'),
      access: all('access'),
      content: all('content'),
      wrapped: all('content'),
      thread: all('content'),
      header: all('header_filter'),
      body: all('body_filter'),
      log: all('log'),
      timer: all('timer'),
      subrequest: {location: String.raw`^/users/(\d+)$`, phase: 'content'},
      before: {location: '/moved', phase: 'content'},
      after: {location: '@new', phase: 'content'},
      balancer: {location: '/proxied', phase: 'balancer'},
      own: {location: 'mine', phase: 'content'},
    });
  });
}

const LASTING = `
  location /tagged {
    access_by_lua_block { require('ljprof').label('user', 'ann') }
    content_by_lua_block {
      local ljprof = require('ljprof')
      shop.burn('content')
      ngx.location.capture('/part')
      ngx.timer.at(0, function() shop.burn('timer') end)
      ljprof.with_labels({user = 'scoped'}, function()
        shop.burn('scope')
        ljprof.label('user', 'bob')
        shop.burn('set_in_scope')
      end)
      shop.burn('after_scope')
      ngx.thread.wait(ngx.thread.spawn(ljprof.label, 'user', 'cy'))
      shop.burn('set_by_thread')
      ngx.exec('@last')
    }
  }
  location /part { content_by_lua_block { shop.burn('subrequest') } }
  location @last {
    content_by_lua_block { shop.burn('redirected') }
    header_filter_by_lua_block { shop.burn('filter') require('ljprof').label('user', 'di') }
    log_by_lua_block { shop.burn('log') }
  }
  location /cleared { content_by_lua_block {
    require('ljprof').label('user', 'ed')
    coroutine.wrap(require('ljprof').label)('user')
    shop.burn('cleared')
  } }
  location /brief { content_by_lua_block { require('ljprof').label('user', 'flo') } }
  location /plain {
    content_by_lua_block { shop.burn('plain') }
    log_by_lua_block { shop.burn('plain_log') }
  }`;

test('a label lasts for its request, and reaches no other', async (t) => {
  const shop = await startShop(t, {locations: LASTING});
  const request = (path, connection) => `GET ${path} HTTP/1.1\r\nHost: shop\r\nConnection: ${connection}\r\n\r\n`;
  async function act() {
    // Requests that follow each other on a connection have one address, and often one time of arrival.
    const pipeline = ['/brief', '/plain', '/tagged', '/plain', '/cleared'].map((path) => request(path, 'keep-alive')).join('');
    const {closed} = await openConnection(t, shop.site, pipeline + request('/brief', 'close'));
    assert.equal((await closed).match(/200 OK/g).length, 6);
    // So do the first requests of connections that follow each other.
    await Promise.all(['/brief', '/plain', '/brief', '/plain'].map((path) => shop.visit(path)));
  }
  const users = {
    content: 'ann', subrequest: 'ann', scope: 'scoped', set_in_scope: 'bob', after_scope: 'bob', set_by_thread: 'cy',
    redirected: 'cy', filter: 'cy', log: 'di', timer: '', cleared: '', plain: '', plain_log: '',
  };
  await assertLabels(shop, act, Object.fromEntries(Object.entries(users).map(([name, user]) => [name, {user}])));
});

test('streams of one HTTP/2 connection keep their own labels', async (t) => {
  const path = `${tmpdir()}/ljprof-${randomUUID()}`;
  const shop = await startShop(t, {http: `server { listen unix:${path} http2; location / { content_by_lua_block {
    require('ljprof').label('user', ngx.var.arg_user)
    ngx.sleep(0.001)
    shop.burn(ngx.var.arg_user or 'nobody')
  } } }`});
  const client = connectHttp2('http://shop', {createConnection: () => connect(path)});
  const act = () => Promise.all(['/?user=ann', '/?user=bob', '/'].map((uri) => client.request({':path': uri}).toArray()));
  await assertLabels(shop, act, {ann: {user: 'ann'}, bob: {user: 'bob'}, nobody: {user: ''}}).finally(() => client.destroy());
});

test('where the probe fails, the labels are left out and the report says so', async (t) => {
  const {profiler, visit} = await startShop(t, {locations: PHASES, http: BALANCER, env: {LD_PRELOAD: `${process.env.LJPROF_BUILD}/lib/odd_nginx.so`}});
  await get(profiler, START);
  await until(async () => await visit('/moved') && countIn(await stacks(profiler), 'after') > 0);
  const {json: report} = await get(profiler, '/profile/stop');
  assert.match(report.warnings.join(), /no labels 'location' and 'phase'/);
  const all = countIn(await stacks(profiler), 'after');
  for (const label of ['location:', 'phase:']) assert.equal(countIn(await stacks(profiler, label), 'after'), all);
});
