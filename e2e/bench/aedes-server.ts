import { createServer } from 'node:net';
import { Aedes } from 'aedes';
import { loopback } from './generator/target.js';

const aedes = await Aedes.createBroker();
const noDelay = process.argv.includes('--no-delay');
createServer({ noDelay }, (socket) => aedes.handle(socket)).listen(Number(process.env.PORT), loopback);
