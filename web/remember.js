// Keeps the last result of a function.

/**
 * Skips the work while its arguments, and whatever else it `reads`, stay the same.
 *
 * @template {unknown[]} Arguments
 * @template Result
 * @param {(...values: Arguments) => Result} work
 * @param {() => unknown[]} [reads]
 * @returns {(...values: Arguments) => Result}
 */
export function remember(work, reads = () => []) {
  /** @type {{inputs: unknown[], result: Result} | undefined} */
  let last;
  return (...values) => {
    const inputs = [...values, ...reads()];
    if (!last || last.inputs.some((input, i) => input !== inputs[i])) last = {inputs, result: work(...values)};
    return last.result;
  };
}
