/** The little that we use of a global which TypeScript declares only with the DOM. */
declare namespace WebAssembly {
  class Module {
    private readonly isModule: true;
  }
  class Instance {
    constructor(module: Module, imports: object);
  }
  function compile(bytes: Uint8Array): Promise<Module>;
}
