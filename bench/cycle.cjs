// For each line, prints the seconds of one take and release with the library that the argument names.

const { createInterface } = require('node:readline');

const BATCH = 200;
const [store, library] = process.argv.slice(2);
const { withLock, lock } = require(library);
const CYCLES = {
  joblock: () => withLock('job', async () => {}, { store }),
  'proper-lockfile': async () => {
    const release = await lock(`${store}/peer`, { realpath: false });
    await release();
  },
};

createInterface({ input: process.stdin }).on('line', async () => {
  const began = performance.now();
  for (let cycle = 0; cycle < BATCH; cycle++) await CYCLES[library]();
  console.log((performance.now() - began) / 1000 / BATCH);
});
