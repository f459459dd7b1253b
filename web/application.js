// Which frames the application's view keeps. lua/ljprof/cli/application.lua has the same rules.

/** @typedef {import('./profile.js').Profile} Profile */

/** What becomes of a stack's innermost frame. */
export const ROLE = {
  /** It is left out, and its time is that of whatever shows its caller. */
  folded: 0,
  /** It is a callee of whatever shows its caller. */
  kept: 1,
  /** It is outermost: its callers are start-up frames. */
  outermost: 2,
};

/** Shows the empty stack, and so holds all that is under no outermost frame. */
export const NO_LUA_CALLER = '[no Lua caller]';

/** Of `enum function_kind`. */
const [BUILTIN_KIND, NATIVE_KIND, MARKER_KIND] = [1, 2, 3];

const UNNAMED = /(^|\+)0x[0-9a-f]+$/;
const VM_NAME = /^(lj_|luaJIT_)/;
/** Its API, and static functions that are often hot. A library may have such names too, if its source is known. */
const VM_LIKELY_NAME = /^(luaL?_[a-z]+|func_newL|newtab|rehashtab|resizestack)$/;
const VM_SOURCE = /(^|\/)(lj_\w+\.[chS]|lib_(aux|base|bit|buffer|debug|ffi|io|jit|math|os|package|string|table)\.c)$/;
/** All native code under these is the VM's own work. */
const VM_MARKERS = ['[GC]', '[JIT compiler]', '[trace exit]'];
/** These do their work in the VM's static functions, which only a known source tells from a library's. */
const VM_BUILTIN = /^(string|table)\./;
/** With debug information, one call of libm is a dozen inlined frames, whose shares differ from run to run. */
const MATH_SOURCE = 'sysdeps/ieee754/';

/**
 * @param {string} name of a native function
 * @param {string} file
 */
const isInternal = (name, file) =>
  UNNAMED.test(name) || VM_NAME.test(name) || (file === '' ? VM_LIKELY_NAME.test(name) : VM_SOURCE.test(file));

/**
 * @param {Profile} profile
 * @returns {Uint8Array | null} by function, whether it is on the way to a stack's first Lua frame; null without Lua
 */
function findStartUp({functions, frames, stacks}) {
  const size = stacks.caller.length;
  const [hasLua, leadsToLua] = [new Uint8Array(size), new Uint8Array(size)];
  for (let stack = 1; stack < size; stack++) {
    const isLua = functions.kind[frames.function[stacks.frame[stack]]] <= BUILTIN_KIND;
    hasLua[stack] = hasLua[stacks.caller[stack]] | Number(isLua);
  }
  const isStartUp = new Uint8Array(functions.kind.length);
  for (let stack = size - 1; stack > 0; stack--) {
    if (hasLua[stack] || leadsToLua[stack]) leadsToLua[stacks.caller[stack]] = 1;
    if (leadsToLua[stack] && !hasLua[stack]) isStartUp[frames.function[stacks.frame[stack]]] = 1;
  }
  return leadsToLua[0] ? isStartUp : null;
}

/**
 * Start-up frames are left out. The VM's internals, unnamed native frames and `[compiled]` count for the
 * nearest frame that is kept.
 *
 * @param {Profile} profile
 * @param {boolean} [isGrouped] each outermost frame stands for a value of a label. It is kept, and the rest
 *     is treated as if it were the root
 * @returns {Uint8Array} by stack, one of ROLE
 */
export function applicationRoles(profile, isGrouped = false) {
  const {strings, functions, frames, stacks} = profile;
  const names = functions.name.map((name) => strings[name]);
  const isHidden = names.map((name, id) =>
    functions.kind[id] === NATIVE_KIND && isInternal(name, strings[functions.file[id]]));
  const hidesCallees = names.map((name, id) =>
    VM_MARKERS.includes(name) || strings[functions.file[id]].includes(MATH_SOURCE));
  const isVmBuiltin = names.map((name, id) => functions.kind[id] === BUILTIN_KIND && VM_BUILTIN.test(name));
  const isStartUp = findStartUp(profile);
  // Only the interpreter has a frame for an FFI call, which would split one leak in two.
  const ownWork = profile.report.view === 'native' ? ['[compiled]', 'ffi.__call'] : ['[compiled]'];
  const size = stacks.caller.length;
  const [roles, isInside, isGroup] = [new Uint8Array(size), new Uint8Array(size), new Uint8Array(size)];
  /** By stack, the function of its innermost frame that is kept. */
  const owners = new Uint32Array(size);
  for (let stack = 1; stack < size; stack++) {
    const caller = stacks.caller[stack];
    if (isGrouped && caller === 0) {
      [roles[stack], isGroup[stack]] = [ROLE.outermost, 1];
      continue;
    }
    const id = frames.function[stacks.frame[stack]];
    const kind = functions.kind[id];
    const owner = owners[caller];
    const isOwnersWork = hidesCallees[owner] || (isVmBuiltin[owner] && functions.file[id] === 0);
    const isFolded = kind === NATIVE_KIND
      ? isHidden[id] || isOwnersWork || (owner === 0 && isStartUp?.[id])
      : ownWork.includes(names[id]) && owner !== 0 && functions.kind[owner] <= BUILTIN_KIND;
    // A marker that has no caller, such as [truncated], may stand for Lua frames.
    const opens = kind <= BUILTIN_KIND || !isStartUp || (kind === MARKER_KIND && (caller === 0 || isGroup[caller]));
    if (!isFolded) roles[stack] = opens && !isInside[caller] ? ROLE.outermost : ROLE.kept;
    isInside[stack] = isInside[caller] | Number(roles[stack] === ROLE.outermost);
    owners[stack] = isFolded ? owner : id;
  }
  return roles;
}
