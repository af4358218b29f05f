// What `jco componentize` adds to its Rolldown configuration.
export default {
  external: [/^mercurio:/],
  transform: {
    target: 'es2022',
    // The schema library reads this as it loads, when the engine has no location to give.
    define: { 'self.location': 'undefined' },
  },
};
