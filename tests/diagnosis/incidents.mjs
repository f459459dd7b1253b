// The programs in incidents/, and what is wrong with each.
import {isNginx} from './servers.mjs';

export const INCIDENTS = [
  {name: 'linear_search', kind: 'cpu', culprit: 'find_user'},
  {name: 'checksum', kind: 'cpu', culprit: 'tag_asset', isMixed: true},
  {name: 'garbage', kind: 'gc', culprit: 'copy_products'},
  {name: 'deep_copy', kind: 'gc', culprit: 'read_setting', isMixed: true},
  {name: 'closure', kind: 'jit', culprit: 'score', isMixed: true},
  {name: 'varargs', kind: 'jit', culprit: 'clamp_readings'},
  {name: 'flush_storm', kind: 'jit', culprit: 'apply_rules'},
  {name: 'shell_out', kind: 'blocked', culprit: 'make_thumbnail'},
  {name: 'blocking_driver', kind: 'blocked', culprit: 'load_account', isMixed: true},
  {name: 'slow_upstream', kind: 'waiting', culprit: 'fetch_rates'},
  {name: 'many_queries', kind: 'waiting', culprit: 'load_orders', isMixed: true},
  {name: 'cache_miss', kind: 'slow', culprit: 'refill_cache'},
  {name: 'retries', kind: 'slow', culprit: 'charge_again', isMixed: true},
  {name: 'sessions', kind: 'leak', culprit: 'open_session'},
  {name: 'listeners', kind: 'leak', culprit: 'follow_prices', isMixed: true},
  // Only from outside are the stacks of other threads taken.
  {name: 'native_thread', kind: 'thread', culprit: 'compress_block', isFromOutside: true},
  ...isNginx ? [{name: 'lone_worker', kind: 'thread', culprit: 'rebuild_index', workerCount: 2, isMixed: true}] : [],
];

/** What follows `ljprof diagnose`. */
export const argumentsFor = ({isFromOutside}, {url, pid}, seconds) =>
  ['-d', `${seconds}`, ...isFromOutside ? ['--threads', '--pid', pid] : [url]];
