// Calling the addon: its arguments and its answers.

import { inspect, types } from 'node:util';

import { InvalidArgumentError, LockError, LockLostError, StoreError } from './errors';
import type { Answer, Failure, Given, Plain, Problem } from './native';

const MOST_CAUSES = 10;

export function checkName(name: unknown): string {
  if (typeof name !== 'string') {
    throw new InvalidArgumentError(`the job's name must be a string, not ${typeof name}`);
  }
  if (!name.isWellFormed()) {
    throw new InvalidArgumentError("the job's name has half a character, so it is not UTF-8");
  }
  return name;
}

export function checkOptions(options: unknown): asserts options is object {
  if (typeof options !== 'object' || options === null) {
    throw new InvalidArgumentError('the options must be an object');
  }
}

export function given(options: unknown): Given {
  checkOptions(options);
  const set = Object.entries(options).filter(([, value]) => value !== undefined && value !== null);
  return {
    options: Object.fromEntries(set.map(([name, value]) => [name, plain(name, value)])),
    storeVariable: process.env.JOBLOCK_STORE || undefined,
  };
}

function plain(name: string, value: unknown): Plain {
  if (typeof value === 'string' || typeof value === 'number' || typeof value === 'boolean') {
    return value;
  }
  if (typeof value === 'bigint') return String(value);
  if (types.isDate(value) && !Number.isNaN(value.getTime())) return value.toISOString();
  if (Array.isArray(value) && value.every((item) => typeof item === 'string')) return value;
  // Not the value itself: a URL may hold a password.
  const kind = Object.prototype.toString.call(value).slice('[object '.length, -1);
  throw new InvalidArgumentError(`invalid ${name}: this call takes no such ${kind}`);
}

/** The answer's value, once its warnings are emitted and its problem is thrown. */
export async function checked<T>(answer: Answer<T>): Promise<T> {
  const { value, problem, warnings = [] } = await answer;
  for (const warning of warnings) process.emitWarning(warning, 'JoblockWarning');
  // Node prints them in the next tick, and the caller may exit before that.
  if (warnings.length > 0) await new Promise((resolve) => process.nextTick(resolve));
  if (problem) throw errorOf(problem);
  return value;
}

function errorOf({ kind, message, errno }: Problem): LockError {
  const classes = { invalid: InvalidArgumentError, store: StoreError, lost: LockLostError };
  const error = kind === 'busy' ? new LockError(message) : new classes[kind](message);
  if (error instanceof StoreError && errno) error.errno = -errno;
  return error;
}

/** What a thrown value means for the record. A failure is recorded whatever its getters do. */
export function failureOf(thrown: unknown): Failure {
  try {
    return describe(thrown);
  } catch {
    return { message: 'an error that cannot be shown' };
  }
}

function describe(thrown: unknown): Failure {
  if (typeof thrown === 'string') return { message: thrown };
  if (!isError(thrown)) return { message: inspect(thrown, { depth: 0, breakLength: Infinity }) };
  // An AggregateError's own message is empty, or says only that all have failed.
  const [first] = thrown instanceof AggregateError ? (thrown.errors as unknown[]) : [];
  const error = isError(first) ? first : thrown;
  // Not `inspect`: an error's other properties may hold a request's credentials.
  const stacks = [];
  for (let it: unknown = error; isError(it) && stacks.length < MOST_CAUSES; it = it.cause) {
    stacks.push(`${it.stack}\n`);
  }
  const name = error.name === 'Error' ? error.constructor.name : error.name;
  return { class: `${name}`, message: `${error.message}`, trace: stacks.join('Caused by: ') };
}

function isError(value: unknown): value is Error {
  return value instanceof Error || types.isNativeError(value);
}
