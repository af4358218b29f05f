import { readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { type BuildOptions, build, type Plugin } from 'esbuild';

const CONSOLE = 'broker/console';

/** What most starts load: hundreds of small files, which take twice as long one by one. */
const STARTUP_LIBRARIES =
  /^(zod|smol-toml|commander|pino|fastify|prom-client|denque|p-limit|lru-cache|ipaddr\.js)(\/|$)/;

const otherLibrariesStayOutside: Plugin = {
  name: 'other-libraries-stay-outside',
  setup({ onResolve }): void {
    onResolve({ filter: /^[^./]/ }, ({ path, importer }) => {
      const isOurs = importer !== '' && !importer.includes('node_modules/');
      return isOurs && !STARTUP_LIBRARIES.test(path) ? { external: true } : undefined;
    });
  },
};

function licenceOf(directory: string): string {
  const { name, license } = JSON.parse(readFileSync(`${directory}/package.json`, 'utf8'));
  const file = readdirSync(directory).find((each) => /^licen[cs]e/i.test(each));
  return `${name}\n\n${file === undefined ? license : readFileSync(`${directory}/${file}`, 'utf8')}`;
}

async function bundle(outdir: string, options: BuildOptions): Promise<void> {
  rmSync(outdir, { recursive: true, force: true });
  const { metafile } = await build({ ...options, outdir, format: 'esm', bundle: true, metafile: true });
  // A bundle holds copies of libraries, whose licences must travel with them.
  const libraries = Object.keys(metafile.inputs).flatMap(
    (path) => /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(path) ?? [],
  );
  writeFileSync(`${outdir}/licenses.txt`, [...new Set(libraries)].map(licenceOf).join('\n\n'));
}

await bundle('dist/broker/console', {
  entryPoints: ['src/main.tsx', 'style.css', 'index.html', 'icon.svg'].map((file) => `${CONSOLE}/${file}`),
  entryNames: '[name]',
  loader: { '.html': 'copy', '.svg': 'copy' },
  tsconfig: `${CONSOLE}/tsconfig.json`,
  target: 'es2022',
  minify: true,
});

// Each by itself: chunks that both share would only be more files to load.
for (const command of ['mercuriod', 'mercurioctl']) {
  await bundle(`dist/broker/${command}`, {
    entryPoints: { main: `./dist/broker/src/cli/${command}.js` },
    platform: 'node',
    splitting: true,
    plugins: [otherLibrariesStayOutside],
    // The CommonJS libraries among them require Node's own modules.
    banner: {
      js: "import * as nodeModule from 'node:module';\nconst require = nodeModule.createRequire(import.meta.url);",
    },
  });
}
