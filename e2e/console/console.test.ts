import { type Browser, chromium, type Page } from 'playwright-core';
import { afterAll, expect, onTestFinished, test } from 'vitest';
import {
  ADMINISTRATIVE,
  apiOf,
  as,
  BANNED,
  loginCode,
  managementPort,
  PERSISTENT,
} from '../access/support.js';
import { ADMIN_FILES, adminConfig } from '../admin/support.js';
import { freePort, PATIENCE_MS, sharedBroker, until } from '../support/index.js';
import { needProgram } from '../support/programs.js';

const MARKUP = '<img src=x onerror=alert(1)>';

const broker = sharedBroker(
  async () => {
    const hub = { name: 'hub', host: '127.0.0.1', port: await freePort(), topics: [{ pattern: 'up/#' }] };
    return adminConfig({ server: { max_queued_messages: 3 }, bridges: [hub] });
  },
  { files: ADMIN_FILES },
);

let browser: Promise<Browser> | undefined;
afterAll(async () => (await browser)?.close());

const home = () => `http://127.0.0.1:${managementPort(broker)}/`;

/** A page that fails its test on any script error, breach of the policy or request to another host. */
async function openPage(width = 1280) {
  browser ??= chromium.launch({ executablePath: needProgram('chromium') });
  const context = await (await browser).newContext({ viewport: { width, height: 900 }, locale: 'en-GB' });
  const page = await context.newPage();
  const faults: string[] = [];
  page.setDefaultTimeout(PATIENCE_MS);
  page.on('pageerror', ({ message }) => faults.push(message));
  page.on(
    'console',
    (line) => /^Failed to load resource|^\[DOM]|^Canvas2D/.test(line.text()) || faults.push(line.text()),
  );
  page.on('request', (request) => request.url().startsWith(home()) || faults.push(request.url()));
  page.on('dialog', (dialog) =>
    dialog.type() === 'confirm' ? dialog.accept() : faults.push(dialog.message()),
  );
  onTestFinished(async () => {
    await context.close();
    expect(faults).toEqual([]);
  });
  await page.goto(home());
  return page;
}

async function logIn(page: Page, username = 'admin', password = 'admin-secret') {
  await page.getByLabel('User').fill(username);
  await page.getByLabel('Password').fill(password);
  await page.keyboard.press('Enter');
}

async function visit(name: string, width?: number) {
  const page = await openPage(width);
  await logIn(page);
  await page.getByRole('link', { name }).click();
  return page;
}

const card = (page: Page, name: string) => page.getByRole('region', { name, exact: true });
const button = (page: Pick<Page, 'getByRole'>, name: string) =>
  page.getByRole('button', { name, exact: true });

test('needs a login, which lasts through a reload and ends with the password', async () => {
  await apiOf(broker).put('/users/jörg', { password: 'pä:ss', tags: 'administrator' });
  const page = await openPage();
  await logIn(page, 'jörg', 'wrong');
  await page.getByRole('alert').getByText('Log in as an administrator').waitFor();
  await logIn(page, 'jörg', 'pä:ss');
  await card(page, 'Traffic').waitFor();
  await page.reload();
  await card(page, 'Traffic').waitFor();
  expect(await page.evaluate('JSON.stringify(sessionStorage)')).not.toContain('pä:ss');

  await apiOf(broker).put('/users/jörg', { password: 'other' });
  await logIn(page, 'jörg', 'other');
  await button(page, 'Log out').click();
  await button(page, 'Log in').waitFor();
});

test('charts what happens, and names the deepest queue', async () => {
  const page = await visit('Overview');
  const sleeper = await broker.connect({ clientId: 'sleeper', ...PERSISTENT });
  await sleeper.subscribe('charted', { qos: 1 });
  await sleeper.disconnect();
  const publisher = await broker.connect();

  await until(async () => {
    await publisher.publish('charted', 'x', { qos: 1 });
    const shown = await page.locator('.reading').allInnerTexts();
    return ['in/s', 'connected', 'offline', 'queued', 'dropped/s'].every((label) =>
      shown.some((text) => /^[1-9]/.test(text) && text.endsWith(label)),
    );
  });

  const hasDrawnLine = `[...document.querySelectorAll('canvas')].some((canvas) => {
    const { data } = canvas.getContext('2d').getImageData(0, 0, canvas.width, canvas.height);
    return new Uint32Array(data.buffer).includes(0xff1823b4);
  })`;
  await until(() => page.evaluate(hasDrawnLine), 'a line in the colour of drops');
  await button(card(page, 'Deepest queues'), 'sleeper').click();
  await page
    .getByRole('dialog')
    .getByText(/queue_full: \d+/)
    .waitFor();
});

test('finds a client by keyboard, shows its hostile names as text, disconnects it and bans it', async () => {
  const clientId = `${MARKUP}\u202e`;
  const device = await broker.connect({ clientId, ...PERSISTENT });
  await device.subscribe(MARKUP);
  await broker.connect({ clientId: 'bystander' });
  const page = await visit('Clients');
  await button(page, 'bystander').waitFor();

  await page.getByLabel('Search').focus();
  await page.keyboard.type('ONERROR');
  await button(page, 'bystander').waitFor({ state: 'detached' });
  await button(page, `${MARKUP}\\u202e`).waitFor();
  for (const key of ['Tab', 'Tab', 'Tab', 'Enter']) await page.keyboard.press(key);
  const dialog = page.getByRole('dialog');
  await dialog.getByRole('cell', { name: MARKUP }).waitFor();
  await button(dialog, 'Disconnect').press('Enter');
  await device.expectClose(ADMINISTRATIVE);
  await dialog.getByText('disconnected by admin').waitFor();
  await dialog.getByLabel('Reason').fill(MARKUP);
  await page.keyboard.press('Enter');
  await dialog.getByText('Banned.').waitFor();
  expect(await loginCode(broker, { clientId })).toBe(BANNED);
  await button(dialog, 'Delete session').click();
  await dialog.getByText('There is no client').waitFor();
  await page.keyboard.press('Escape');

  await card(page, 'Latest disconnects').getByText('refused').waitFor();
  expect(await page.locator('main img').count()).toBe(0);
  await button(card(page, 'Bans'), 'Lift').click();
  await page.getByText('Nobody is banned').waitFor();
  expect(await loginCode(broker, { clientId })).toBe(0);
});

test('shows retained and live topics in a tree, and publishes', async () => {
  const device = await broker.connect();
  await device.publish(`site/${MARKUP}`, `<script>alert(2)</script>`, { qos: 1, retain: true });
  await device.subscribe('site/set');
  const page = await visit('Topics');
  const tree = card(page, 'Topics');

  await button(tree, 'Below site').click();
  await until(async () => (await device.publish('site/live', Buffer.of(0xff), { qos: 1 })) === 0);
  await button(tree, 'live').waitFor();
  await card(page, 'Live messages').getByText('(not text) 1 bytes').waitFor();
  await button(tree, MARKUP).click();
  await card(page, 'Retained message').getByText('<script>alert(2)</script>').waitFor();
  await button(card(page, 'Retained message'), 'Delete').click();
  await button(tree, MARKUP).waitFor({ state: 'detached' });

  const form = card(page, 'Publish');
  await form.getByLabel('Topic').fill('site/#');
  await button(form, 'Publish').click();
  await form.getByRole('alert').getByText('is not a topic').waitFor();
  await form.getByLabel('Topic').fill('site/set');
  await form.getByLabel('Payload').fill('21 °C');
  await form.getByLabel('Retain').check();
  await button(form, 'Publish').click();
  expect(await device.receivePayloads(1)).toEqual(['21 °C']);
  await tree.getByText('21 °C').waitFor();
  expect(await page.locator('main img, main script').count()).toBe(0);
});

test('edits permissions, and the check beside them follows', async () => {
  await apiOf(broker).put('/mqtt/permission-groups/%2f/default');
  await apiOf(broker).put('/mqtt/permission-groups/%2f/default/members/%2A');
  await apiOf(broker).put('/mqtt/permission-groups/%2f/default/rules/allow-all', {
    pattern: '#',
    read: true,
    write: true,
  });
  const page = await visit('Permissions');
  const check = card(page, 'Check access');
  await page.getByLabel('New user').fill('pump');
  await page.getByLabel('Password').fill('pump-secret');
  await button(page, 'Add user').click();
  await page.getByLabel('pump may connect').waitFor();
  await check.getByLabel('User').fill('pump');
  await check.getByLabel('Client id').fill('p1');
  await check.getByLabel('Access', { exact: true }).selectOption('write');
  await check.getByLabel('Topic').fill('pumps/p1');
  await button(check, 'Check').click();
  await check.getByText('rule allow-all').waitFor();

  await page.getByLabel('allow-all: write').click();
  await check.getByText('Denied').waitFor();
  const pump = await broker.connect(as('pump', { clientId: 'p1' }));
  expect(await pump.publish('pumps/p1', '', { qos: 1 })).toBe(0x87);

  await page.getByLabel('New group').fill('pumps');
  await button(page, 'Add group').click();
  await page.getByText('It has no rules').waitFor();
  await page.getByLabel('Rule name').fill('own');
  await page.getByLabel('Pattern').fill('pumps/{client_id}');
  await page.getByRole('checkbox', { name: 'Write', exact: true }).check();
  await button(page, 'Set rule').click();
  await page.getByLabel('Member', { exact: true }).fill('pump');
  await button(page, 'Add member').click();
  await check.getByText('group pumps, rule own').waitFor();
  expect(await pump.publish('pumps/p1', '', { qos: 1 })).toBe(0x10);
});

test('shows the role and the bridges, and every page fits a narrow window', async () => {
  await broker.connect({ clientId: 'x'.repeat(500) });
  const page = await visit('Broker', 360);
  await card(page, 'This broker').getByText('active').waitFor();
  await card(page, 'Bridges')
    .getByRole('row', { name: /hub down .*ECONNREFUSED/ })
    .waitFor();

  const filled = { Overview: 'canvas', Clients: 'td', Topics: '.branch', Permissions: '.chip', Broker: 'td' };
  for (const [name, selector] of Object.entries(filled)) {
    await page.getByRole('link', { name }).click();
    await page.locator(`[aria-current=page]:text("${name}")`).waitFor();
    await page.locator(selector).first().waitFor();
    expect(await page.evaluate('document.documentElement.scrollWidth'), name).toBe(360);
  }
});

test('is served under a policy that allows only its own files', async () => {
  const { headers, status } = await fetch(home());

  expect(status).toBe(200);
  expect(headers.get('content-security-policy')).toMatch(
    /^default-src 'none'; script-src 'self';.*frame-ancestors 'none'/,
  );
  expect(headers.get('content-security-policy')).not.toContain('unsafe');
  expect((await fetch(`${home()}..%2fsrc/version.js`)).status).toBe(404);
  expect(await (await fetch(`${home()}licenses.txt`)).text()).toMatch(/preact.*uplot|uplot.*preact/s);
});
