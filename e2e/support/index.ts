export * from './broker.js';
export * from './cli.js';
export * from './mqttjs.js';
export * from './owner.js';
export * from './ports.js';
export * from './raw-client.js';
export * from './until.js';
