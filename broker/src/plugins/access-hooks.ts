import type { AccessExtension } from '../access/extension.js';
import type { Outcome } from '../access/outcome.js';
import { type Action, allow, type Decision, deny, isControlPublish } from '../access/topics/authority.js';
import { NO_AUTHORITY } from '../access/topics/checks.js';
import type { Awaitable, ControlRequest, LoginRequest, Principal } from '../session/access.js';
import type { Clients } from './clients.js';
import { Result } from './exchange.js';
import { authenticate, authStep } from './logins.js';
import type { Plugin } from './plugin.js';
import { AuthorizeCall, FAILED } from './pool/call.js';
import type { TopicAccess } from './world.js';

const CONTROL_TOPIC = /^\$CONTROL\/([^/]+)\/(.*)$/s;
const ACCESS_FOR: Record<Exclude<Action, 'unsubscribe'>, TopicAccess> = {
  publish: 'write',
  receive: 'read',
  subscribe: 'subscribe',
};

function decisionOf({ name }: Plugin, result: number): Decision {
  if (result === Result.allow) return allow(`the plugin ${name} allows it`);
  return deny(`the plugin ${name} ${result === FAILED ? 'failed' : 'denies it'}`);
}

/** The end of the access chain: logins and topics that no built-in check decides, and `$CONTROL/<name>`. */
export class AccessHooks implements AccessExtension {
  readonly refusesForbiddenWill = true;
  private readonly clients: Clients;

  constructor(clients: Clients) {
    this.clients = clients;
  }

  authenticate(request: LoginRequest, username: string): Promise<Outcome | undefined> | undefined {
    const plugins = this.clients.pluginsOf(request).filter((plugin) => plugin.has('authenticate'));
    if (plugins.length === 0) return undefined;
    return authenticate(plugins, this.clients.callerOfLogin(request), request, username);
  }

  methodFor(request: LoginRequest): (() => Promise<Outcome>) | undefined {
    const plugin = this.clients
      .pluginsOf(request)
      .find(({ registration }) => registration.authMethods.some((method) => method === request.method));
    return (
      plugin &&
      (() => authStep(plugin, this.clients.callerOfLogin(request), request, undefined, request.data))
    );
  }

  asksEachTime(principal: Principal): boolean {
    return this.clients.pluginsOf(principal).some(({ registration }) => registration.hooks.authorize);
  }

  /** The first plugin that does not defer decides. */
  decide(principal: Principal, action: Action, topic: string): Awaitable<Decision> {
    const plugins = this.clients.pluginsOf(principal);
    const isControl = isControlPublish(action, topic);
    const isAsked = (plugin: Plugin): boolean => plugin.has(isControl ? 'authorizeControl' : 'authorize');
    const byDefault = NO_AUTHORITY.decide(principal, action, topic);
    if (action === 'unsubscribe' || !plugins.some(isAsked)) return byDefault;
    const caller = this.clients.callerFor(principal);
    return new Promise((resolve) => {
      const askFrom = (index: number): void => {
        const plugin = plugins[index];
        const settle = (result: number): void =>
          result === Result.none ? askFrom(index + 1) : resolve(decisionOf(plugin as Plugin, result));
        if (plugin === undefined) resolve(byDefault);
        else if (!isAsked(plugin)) askFrom(index + 1);
        else if (!isControl) plugin.submit(new AuthorizeCall(caller, topic, ACCESS_FOR[action], settle));
        else
          void plugin
            .ask(caller, 'authorizeControl', [caller.client, topic])
            .then(({ result }) => settle(result));
      };
      askFrom(0);
    });
  }

  async control({ principal, topic, payload, reply }: ControlRequest): Promise<boolean> {
    const [, name, path = ''] = CONTROL_TOPIC.exec(topic) ?? [];
    const plugin = this.clients.pluginsOf(principal).find((each) => each.name === name);
    if (!plugin?.has('onControl')) return false;
    const caller = this.clients.callerFor(principal);
    const { result, output } = await plugin.ask(caller, 'onControl', [caller.client, path, payload]);
    if (output !== undefined) reply(output);
    return result !== FAILED;
  }
}
