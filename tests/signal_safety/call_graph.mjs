// Reads who calls whom from the machine code of an x86-64 shared object.
import {execFileSync} from 'node:child_process';
import {basename} from 'node:path';

/** Position-independent code dispatches a `switch` by adding a table's entry to the table's address. */
function isSwitch(jump, earlier) {
  const register = /^jmp +\*(%\w+)$/.exec(jump)?.[1];
  const lastWrite = earlier.findLast((text) => text.endsWith(`,${register}`));
  return /^add +%/.test(lastWrite) && earlier.some((text) => /^(movslq .*,4\)|cltq)/.test(text));
}

function disassemble(path) {
  const listing = execFileSync('objdump', ['--disassemble', '--line-numbers', '--no-show-raw-insn', '-j', '.text', path],
    {encoding: 'utf8', maxBuffer: 1 << 28});
  const functions = [];
  let source, inlined, match;
  for (const line of listing.split('\n')) {
    if ((match = /^([0-9a-f]+) <(.+)>:$/.exec(line))) {
      functions.push({start: parseInt(match[1], 16), name: match[2], instructions: []});
    } else if ((match = /^ *[0-9a-f]+:\t(?:notrack |bnd )?(.*)$/.exec(line))) {
      functions.at(-1).instructions.push({text: match[1].trim(), source, inlined});
    } else if ((match = /^(\S+)\(\):$/.exec(line))) {
      inlined = match[1];
    } else if ((match = /^(.+:\d+)/.exec(line))) {
      source = basename(match[1]);
    }
  }
  return functions;
}

/**
 * Each function has a `name`, its `callees` in the object, the `imports` that it calls and its `indirect`
 * calls. The last two hold a `name` (for an indirect call, the caller's as written) and a `source` line.
 * Jumps count as calls.
 */
export function readCallGraph(path) {
  const functions = disassemble(path);
  for (const caller of functions) {
    // A switch may lead into the part that the compiler has moved away.
    caller.callees = new Set(functions.filter(({name}) => name === `${caller.name}.cold`));
    caller.imports = [];
    caller.indirect = [];
    caller.instructions.forEach(({text, source, inlined}, index) => {
      if (!/^(call|j[a-z]+) /.test(text)) return;
      const imported = /<(\w+)@[^+]*>$/.exec(text);
      const direct = /^\w+ +([0-9a-f]+) </.exec(text);
      if (imported) {
        caller.imports.push({name: imported[1], source});
      } else if (direct) {
        caller.callees.add(functions.findLast(({start}) => start <= parseInt(direct[1], 16)));
      } else if (!isSwitch(text, caller.instructions.slice(Math.max(index - 8, 0), index).map((each) => each.text))) {
        caller.indirect.push({name: inlined.split('.')[0], source});
      }
    });
  }
  return functions;
}
