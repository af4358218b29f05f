import { writeFileSync } from 'node:fs';
import { generatedFiles } from './generated-files.js';

for (const [file, contents] of Object.entries(generatedFiles())) writeFileSync(file, contents);
