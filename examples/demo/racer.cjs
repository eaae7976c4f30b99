const { withLock } = require('joblock');

async function work() {
  console.log(`Node    runs the job as pid ${process.pid}`);
  await new Promise((resolve) => setTimeout(resolve, 2000));
}

withLock('demo', work, { onBusy: ({ pid }) => console.log(`Node    skips: pid ${pid} has it`) });
