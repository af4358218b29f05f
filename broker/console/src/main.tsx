import { type JSX, render } from 'preact';
import { currentLogin, type Login, loginEvents, logOut } from './api.js';
import { useHistory } from './history.js';
import { useObserved, useQuery } from './hooks.js';
import { BrokerPage } from './pages/broker.js';
import { ClientsPage } from './pages/clients.js';
import { LoginPage } from './pages/login.js';
import { OverviewPage } from './pages/overview.js';
import { PermissionsPage } from './pages/permissions.js';
import { TopicsPage } from './pages/topics.js';
import { Badge, Brand, Problem, Text } from './parts/basics.js';

const SAMPLE_MS = 1000;

function Console({ login }: { login: Login }): JSX.Element {
  const { data: info, error } = useQuery('getBrokerInfo', {}, SAMPLE_MS);
  const samples = useHistory(info);
  const pages: Record<string, JSX.Element> = {
    Overview: <OverviewPage samples={samples} />,
    Clients: <ClientsPage />,
    Topics: <TopicsPage />,
    Permissions: <PermissionsPage />,
    Broker: <BrokerPage info={info} />,
  };
  const hash = useObserved(window, 'hashchange', () => location.hash);
  const linkTo = (name: string): string => `#${name.toLowerCase()}`;
  const current = Object.keys(pages).find((name) => linkTo(name) === hash) ?? 'Overview';
  return (
    <>
      <header class="top">
        <Brand />
        <nav aria-label="Pages">
          {Object.keys(pages).map((name) => (
            <a key={name} href={linkTo(name)} aria-current={name === current ? 'page' : undefined}>
              {name}
            </a>
          ))}
        </nav>
        <div class="who">
          {info && <Badge tone="good">{info.role}</Badge>}
          <Text value={login.username} />
          <button type="button" class="plain" onClick={logOut}>
            Log out
          </button>
        </div>
      </header>
      <main>
        <Problem text={error} />
        {pages[current]}
      </main>
    </>
  );
}

function App(): JSX.Element {
  const login = useObserved(loginEvents, 'change', currentLogin);
  return login === null ? <LoginPage /> : <Console login={login} />;
}

document.body.replaceChildren();
render(<App />, document.body);
