// Merges stacks into a tree of functions, callers first or callees first. A node finds its children
// when asked, so a huge profile costs only what is wide enough to draw.

import {NO_LUA_CALLER} from './profile.js';

/** @typedef {import('./stacks.js').Stacks} Stacks */

export class CallNode {
  total = 0;
  self = 0;
  compiled = 0;
  selfCompiled = 0;
  baseTotal = 0;
  /** @type {number[]} the stacks whose innermost frame this node stands for */
  members = [];
  /** @type {number[]} callees first only: for each member, the sampled stack that led to it */
  #leaves = [];
  /** @type {CallNode[] | undefined} */
  #children;

  /**
   * @param {Stacks} stacks
   * @param {boolean} calleesFirst
   * @param {CallNode | null} parent none makes the root
   * @param {number} id of the function
   */
  constructor(stacks, calleesFirst, parent = null, id = 0) {
    this.stacks = stacks;
    this.calleesFirst = calleesFirst;
    this.parent = parent;
    this.function = id;
    this.name = stacks.names[id];
    this.kind = stacks.kinds[id];
    /** @type {number} */
    this.depth = parent ? parent.depth + 1 : 0;
    if (!parent) this.#addWithCallees(0);
  }

  /** By name, so that a live graph keeps still. */
  get children() {
    if (this.#children) return this.#children;
    /** @type {Map<number, CallNode>} */
    const byFunction = new Map();
    /** @param {number} stack */
    const childFor = (stack) => {
      const id = this.stacks.function[stack];
      let child = byFunction.get(id);
      if (!child) byFunction.set(id, child = new CallNode(this.stacks, this.calleesFirst, this, id));
      return child;
    };
    const {count, caller, firstCallee, nextSibling, self, baseSelf, total, baseTotal} = this.stacks;
    if (!this.calleesFirst) {
      for (const member of this.members) {
        for (let stack = firstCallee[member]; stack !== 0; stack = nextSibling[stack]) {
          if (total[stack] + baseTotal[stack] > 0) childFor(stack).#addWithCallees(stack);
        }
      }
    } else if (this.parent) {
      this.members.forEach((member, i) => {
        if (caller[member] !== 0) childFor(caller[member]).#addLeaf(caller[member], this.#leaves[i]);
      });
    } else {
      for (let stack = 1; stack < count; stack++) {
        if (self[stack] + baseSelf[stack] > 0) childFor(stack).#addLeaf(stack, stack);
      }
    }
    this.#children = [...byFunction.values()].filter((child) => child.total > 0)
      .sort((a, b) => (a.name < b.name ? -1 : 1));
    return this.#children;
  }

  /** The weight to colour as compiled: time outside Lua callees, split as the self time is. */
  get compiledPart() {
    if (this.calleesFirst || this.selfCompiled === 0) return this.selfCompiled;
    return (this.total - this.#inLuaCallees) * this.selfCompiled / this.self;
  }

  /** @returns {number} also in those that a built-in such as `pcall` calls */
  get #inLuaCallees() {
    return this.children.reduce((sum, child) =>
      sum + (child.kind === 'lua' ? child.total : child.kind === 'builtin' ? child.#inLuaCallees : 0), 0);
  }

  /** From the root down to this node. */
  get path() {
    /** @type {CallNode[]} */
    const path = [this];
    for (let node = this.parent; node; node = node.parent) path.push(node);
    return path.reverse();
  }

  /** The path as the URL keeps it. A name has no line break. */
  get address() {
    return this.path.slice(1).map(({name}) => name).join('\n');
  }

  /**
   * Follows an address as far as it goes, also one that was made with other C frames on show.
   *
   * @param {string} address
   */
  follow(address) {
    const names = address === '' ? [] : address.split('\n');
    /** @type {CallNode} */
    let node = this;
    for (const name of names) {
      const child = node.children.find((candidate) => candidate.name === name);
      if (!child) return this.#followLoosely(names);
      node = child;
    }
    return node;
  }

  /**
   * Passes over C frames, both in the names and in the tree. Only the last name has to be there.
   *
   * @param {string[]} names
   */
  #followLoosely(names) {
    const {functionByName, kinds} = this.stacks;
    /** @param {string} name */
    const isOptional = (name) => name === NO_LUA_CALLER || kinds[functionByName.get(name) ?? 0] === 'native';
    /** @type {CallNode[]} */
    let reached = [this];
    for (const name of names.filter((each, i) => i === names.length - 1 || !isOptional(each))) {
      const [found, open] = [/** @type {CallNode[]} */ ([]), [...reached]];
      for (const {children} of open) {
        for (const child of children) {
          if (child.name === name) found.push(child);
          else if (isOptional(child.name)) open.push(child);
        }
      }
      if (found.length === 0) break;
      reached = found;
    }
    return reached.reduce((a, b) => (b.total > a.total ? b : a));
  }

  /** @param {number} stack */
  #addWithCallees(stack) {
    const {stacks} = this;
    this.members.push(stack);
    this.total += stacks.total[stack];
    this.compiled += stacks.compiled[stack];
    this.baseTotal += stacks.baseTotal[stack];
    this.self += stacks.self[stack];
    this.selfCompiled += stacks.selfCompiled[stack];
  }

  /**
   * @param {number} stack
   * @param {number} leaf
   */
  #addLeaf(stack, leaf) {
    const {stacks} = this;
    this.members.push(stack);
    this.#leaves.push(leaf);
    this.total += stacks.self[leaf];
    this.compiled += stacks.selfCompiled[leaf];
    this.baseTotal += stacks.baseSelf[leaf];
    if (stack !== leaf) return;
    this.self = this.total;
    this.selfCompiled = this.compiled;
  }
}
