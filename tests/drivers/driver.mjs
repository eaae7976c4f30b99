// The Node driver: see README.md.

import { spawn } from 'node:child_process';
import { openSync, readSync, writeSync } from 'node:fs';
import { createInterface } from 'node:readline';

import * as joblock from 'joblock';

const NUMBERS = /^(wait|stalledAfter|overdueAfter|grace|oncePer|at|for|slots|run|count)$/;
const FLAGS = /^(failOpen|retryFailed|shared|record|ignorePause)$/;
const SPECIAL_NUMBERS = { inf: Infinity, nan: NaN };

const [how, argument, ...settings] = process.argv.slice(2);
// Node has replaced the bytes that are not UTF-8. A lone surrogate is JavaScript's nearest to them.
const name = argument.replaceAll('\ufffd', '\udce9');
const { gate, log, count, ...options } = Object.fromEntries(settings.map(parse));

function parse(setting) {
  const [, snakeCase, text] = setting.match(/^(\w+)=(.*)$/s);
  const key = snakeCase.replace(/_(.)/g, (_, initial) => initial.toUpperCase());
  if (FLAGS.test(key)) return [key, text !== '0'];
  if (!NUMBERS.test(key)) return [key, text];
  return [key, SPECIAL_NUMBERS[text] ?? (/^-?[\d.]+$/.test(text) ? Number(text) : text)];
}

function say(answer) {
  writeSync(1, `${typeof answer === 'string' ? answer : JSON.stringify(answer)}\n`);
}

async function work(run = joblock.current(name)) {
  say(`in ${process.pid}`);
  for await (const line of createInterface({ input: process.stdin })) {
    const [, order, text] = line.match(/^(\S*) ?(.*)$/);
    if (order === 'throw') throw new Error(text);
    else if (order === 'exit') process.exit(Number(text));
    else if (order === 'fail') say((await run.fail(text)) ?? 'ok');
    else if (order === 'checkpoint') say((await run.checkpoint()) ?? 'ok');
    else if (order === 'held') say(run.held());
    else if (order === 'stopping') say(run.stopRequested());
    else if (order === 'number') say(run.runNumber() ?? 0);
    else if (order === 'slot') say(run.slot());
    else if (order === 'trap') trap();
    else if (order === 'again') say(await again());
    else if (order === 'spawn') say(startSleeper());
  }
}

function trap() {
  process.once('SIGTERM', () => process.exit(0));
  say('ok');
}

async function again() {
  if (how === 'single_instance') return joblock.singleInstance(name, options);
  return Boolean(await joblock.withLock(name, () => true, options));
}

function startSleeper() {
  const child = spawn('sleep', ['600'], { stdio: 'inherit' });
  child.unref();
  return child.pid;
}

function refuse(message, refusal) {
  writeSync(2, `${message}\nrefusal: ${refusal}\n`);
  process.exit(75);
}

async function withLock(work) {
  const onBusy = (holder) => refuse(`pid ${holder.pid}`, holder.refusal);
  await joblock.withLock(name, work, { ...options, onBusy });
  say('done');
}

/** It gives no reason for a refusal, but warns if the lock is busy. */
async function singleInstance() {
  const warnings = [];
  process.on('warning', (warning) => warnings.push(warning.message));
  if (await joblock.singleInstance(name, options)) return work();
  const { store, path, key } = options;
  const { paused } = await joblock.status(name, { store, path, key });
  const isBusy = warnings.some((warning) => warning.includes('is already running'));
  refuse('refused', isBusy ? 'busy' : paused ? 'paused' : 'too_soon');
}

async function cycles() {
  const notes = openSync(log, 'a');
  const note = async () => {
    writeSync(notes, `+${process.pid}\n`);
    await null;
    writeSync(notes, `-${process.pid}\n`);
  };
  for (let cycle = 0; cycle < count; cycle++) await joblock.withLock(name, note, options);
}

const sayEach = (answers) => answers.forEach(say);
const WAYS = {
  with_lock: () => withLock(() => work()),
  handle: () => withLock(work),
  single_instance: singleInstance,
  status: () => joblock.status(name, options).then(say),
  statuses: () => joblock.statuses(options).then(sayEach),
  history: () => joblock.history(name, options).then(sayEach),
  pause: () => joblock.pause(name, options).then(sayEach),
  resume: () => joblock.resume(name, options).then(say),
  pause_all: () => joblock.pauseAll(options).then(sayEach),
  resume_all: () => joblock.resumeAll(options).then(say),
  declare: () => joblock.declare(name, options),
  forget: () => joblock.forget(name, options).then(say),
  output: () => joblock.output(name, options).then((output) => writeSync(1, output ?? 'none')),
  version: () => say(joblock.version()),
  cycles,
};

if (gate) {
  say('ready');
  for (const byte = Buffer.alloc(1); readSync(0, byte) && byte.toString() !== '\n';);
}
try {
  await WAYS[how]();
} catch (error) {
  if (!(error instanceof joblock.LockError)) throw error;
  if (error.code === 'JOBLOCK_BUSY') refuse(error.message, 'busy');
  const kinds = { JOBLOCK_INVALID: '\nerror: invalid', JOBLOCK_STORE: '\nerror: store' };
  writeSync(2, `${error.message}${kinds[error.code] ?? ''}\n`);
  process.exitCode = 125;
}
