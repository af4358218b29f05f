import { installOperator, kubectl, uninstallOperator } from './cluster.js';

export async function setup() {
  await installOperator();
  await kubectl('wait', '--for=condition=Established', '--filename=crds');
}

export async function teardown() {
  await uninstallOperator();
}
