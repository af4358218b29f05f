import { readFileSync, writeFileSync } from 'node:fs';
import { build } from 'esbuild';

const SOURCE = 'broker/console';
const TARGET = 'dist/broker/console';

const { metafile } = await build({
  entryPoints: ['src/main.tsx', 'style.css', 'index.html', 'icon.svg'].map((file) => `${SOURCE}/${file}`),
  outdir: TARGET,
  entryNames: '[name]',
  loader: { '.html': 'copy', '.svg': 'copy' },
  tsconfig: `${SOURCE}/tsconfig.json`,
  format: 'esm',
  target: 'es2022',
  bundle: true,
  minify: true,
  metafile: true,
});

// The bundle holds copies of libraries, whose licences must travel with them.
const libraries = Object.keys(metafile.inputs).flatMap((path) => /^.*node_modules\/[^/]+/.exec(path) ?? []);
const licences = [...new Set(libraries)].map(
  (directory) => `${directory.split('/').at(-1)}\n\n${readFileSync(`${directory}/LICENSE`, 'utf8')}`,
);
writeFileSync(`${TARGET}/licenses.txt`, licences.join('\n\n'));
