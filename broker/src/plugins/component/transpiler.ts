import { transpileBytes } from '@bytecodealliance/jco-transpile';

// A short-lived process: the transpiler leaves about 200 MB behind in whichever one runs it.

export interface Transpiled {
  readonly files: Readonly<Record<string, Uint8Array>>;
  /** Without their versions. */
  readonly imports: readonly string[];
  readonly exports: readonly string[];
}

export type TranspilerReply = Transpiled | { readonly error: string };

async function transpile(component: Uint8Array): Promise<TranspilerReply> {
  try {
    const { files, imports, exports } = await transpileBytes(component, {
      name: 'plugin',
      instantiation: 'sync',
      base64Cutoff: 0,
      perfSyncFastPath: true,
      multiMemory: true,
      emitTypescriptDeclarations: false,
    });
    return { files, imports, exports: exports.map(([name]) => name) };
  } catch (error) {
    return { error: error instanceof Error ? error.message : String(error) };
  }
}

process.once('disconnect', () => process.exit());
process.once('message', async (component: Uint8Array) => process.send?.(await transpile(component)));
