import { expect, test } from 'vitest';
import { loadNamed } from './loads/index.js';
import { floorsSection, loadSection } from './report.js';
import { summarize } from './summary.js';

function runsOf(label, figure, values, protocol = '3.1.1') {
  const [name, variant] = label.split('/');
  return values.map((value) => ({ name, variant, protocol, outcome: { sample: { [figure]: value } } }));
}

test('a rate floor compares medians with the fastest variant of Mosquitto', () => {
  const { verdicts } = summarize(loadNamed('pairs'), 'tcp', [
    ...runsOf('mercurio', 'perSecond', [9000, 1400, 100]),
    ...runsOf('mosquitto/nodelay', 'perSecond', [50, 50, 500]),
    ...runsOf('mosquitto/nagle', 'perSecond', [90, 100, 110]),
  ]);

  expect(verdicts).toMatchObject([{ bound: 15, measured: 14, met: false }]);
});

test('a latency floor compares with the variant of Mosquitto that has the least', () => {
  const { verdicts } = summarize(loadNamed('paced'), 'tcp', [
    ...runsOf('mercurio', 'p99Micros', [150]),
    ...runsOf('mosquitto/nagle', 'p99Micros', [40_000]),
    ...runsOf('mosquitto/nodelay', 'p99Micros', [100]),
  ]);

  expect(verdicts).toMatchObject([{ bound: 2, measured: 1.5, met: true }]);
});

test('MQTT 5 is judged against our own MQTT 3.1.1 rate', () => {
  const { verdicts } = summarize(loadNamed('pairs'), 'tcp', [
    ...runsOf('mercurio', 'perSecond', [1000]),
    ...runsOf('mercurio', 'perSecond', [800], '5'),
  ]);

  expect(verdicts.at(-1)).toMatchObject({ bound: 0.85, measured: 0.8, met: false });
});

test('a voided run is reported and meets no floor', () => {
  const summary = summarize(loadNamed('pairs'), 'tcp', [
    { name: 'mercurio', protocol: '3.1.1', outcome: { fault: 'lost: 1' } },
    ...runsOf('mosquitto/nagle', 'perSecond', [100]),
  ]);

  expect(loadSection(summary)).toContain('mercurio, MQTT 3.1.1: does not count: "lost: 1"');
  expect(floorsSection([summary])).toContain('not measured');
});

test.each([
  [0.5, true],
  [0.99, false],
])(
  'with a full generator and the broker at %d of its core, a remark on the rate: %s',
  (brokerCpuShare, shown) => {
    const sample = { perSecond: 1000, generatorCpuShare: 1, brokerCpuShare };
    const summary = summarize(loadNamed('fan-in'), 'tcp', [
      { name: 'mercurio', protocol: '3.1.1', outcome: { sample } },
    ]);

    expect(loadSection(summary).includes('the generator set this rate')).toBe(shown);
  },
);
