// Merges a profile's stacks into a call tree of functions.

import {functionKind, functionName} from './profile.js';

/**
 * Weights count sampling intervals.
 *
 * @typedef {object} CallNode
 * @property {string} name
 * @property {import('./profile.js').Kind} kind
 * @property {CallNode | null} parent
 * @property {CallNode[]} children by name, so that a live graph keeps still
 * @property {number} depth
 * @property {number} self
 * @property {number} total
 */

/**
 * @param {CallNode | null} parent
 * @param {string} name
 * @param {import('./profile.js').Kind} kind
 * @returns {CallNode}
 */
function createNode(parent, name, kind) {
  return {name, kind, parent, children: [], depth: parent ? parent.depth + 1 : 0, self: 0, total: 0};
}

/**
 * @param {import('./profile.js').Profile} profile
 * @returns {CallNode} the root
 */
export function buildTree(profile) {
  const {functions, frames, stacks, samples} = profile;
  const nodes = [createNode(null, 'all', 'other')];
  const nodeOfStack = new Uint32Array(stacks.caller.length);
  /** @type {Map<number, number>} */
  const nodeOfCall = new Map();
  for (let stack = 1; stack < stacks.caller.length; stack++) {
    const parent = nodeOfStack[stacks.caller[stack]];
    const callee = frames.function[stacks.frame[stack]];
    const call = parent * functions.name.length + callee;
    let node = nodeOfCall.get(call);
    if (node === undefined) {
      node = nodes.length;
      nodes.push(createNode(nodes[parent], functionName(profile, callee), functionKind(profile, callee)));
      nodeOfCall.set(call, node);
    }
    nodeOfStack[stack] = node;
  }
  samples.stack.forEach((stack, sample) => {
    nodes[nodeOfStack[stack]].self += samples.count[sample];
  });
  // Backwards, every callee is complete before its caller.
  for (const node of nodes.slice().reverse()) {
    node.total += node.self;
    node.children.sort((a, b) => (a.name < b.name ? -1 : 1));
    if (node.parent && node.total > 0) {
      node.parent.total += node.total;
      node.parent.children.push(node);
    }
  }
  return nodes[0];
}

/**
 * @param {CallNode} node
 * @returns {CallNode[]} from the root down to the node
 */
export function pathTo(node) {
  const path = [node];
  for (let caller = node.parent; caller; caller = caller.parent) path.push(caller);
  return path.reverse();
}

/**
 * Follows the names that lead to a node of another tree, as far as they go.
 *
 * @param {CallNode} root
 * @param {CallNode} foreign
 */
export function counterpart(root, foreign) {
  let node = root;
  for (const {name} of pathTo(foreign).slice(1)) {
    const child = node.children.find((candidate) => candidate.name === name);
    if (!child) break;
    node = child;
  }
  return node;
}

/**
 * The Lua function that is most often the innermost one: time in built-ins, C
 * and the collector counts for the Lua code that caused it.
 *
 * @param {CallNode} root
 * @returns {{widest: CallNode, weight: number} | null}
 */
export function hottestLuaFunction(root) {
  /** @type {Map<string, {widest: CallNode, weight: number}>} */
  const byName = new Map();
  /** @type {[CallNode, {weight: number}][]} each node with the entry that pays for its caller */
  const pending = [[root, {weight: 0}]];
  for (const [node, callerEntry] of pending) {
    let entry = callerEntry;
    if (node.kind === 'lua') {
      const own = byName.get(node.name) ?? {widest: node, weight: 0};
      if (node.total > own.widest.total) own.widest = node;
      byName.set(node.name, own);
      entry = own;
    }
    entry.weight += node.self;
    for (const child of node.children) pending.push([child, entry]);
  }
  return [...byName.values()].sort((a, b) => b.weight - a.weight)[0] ?? null;
}
