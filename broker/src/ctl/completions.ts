import { Argument, type Command } from 'commander';
import { print } from './terminal.js';

/** Each script asks the program itself, so none goes stale. */
const SCRIPTS: Readonly<Record<string, string>> = {
  bash: `_mercurioctl() {
  mapfile -t COMPREPLY < <(mercurioctl __complete -- "\${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null)
}
complete -o default -F _mercurioctl mercurioctl
`,
  zsh: `#compdef mercurioctl
_mercurioctl() {
  local -a found
  found=(\${(f)"$(mercurioctl __complete -- "\${(@)words[2,CURRENT]}" 2>/dev/null)"})
  if (( \${#found} )); then compadd -a found; else _files; fi
}
if [[ $funcstack[1] == _mercurioctl ]]; then _mercurioctl; else compdef _mercurioctl mercurioctl; fi
`,
  fish: `function __mercurioctl_complete
  set -l current (commandline -ct)
  mercurioctl __complete -- (commandline -opc)[2..] "$current" 2>/dev/null
end
complete -c mercurioctl -f -a '(__mercurioctl_complete)'
complete -c mercurioctl -F -n 'test -z (__mercurioctl_complete)[1]'
`,
};

/** What may take the place of the last word, which is still being typed. */
export function completionsOf(program: Command, words: readonly string[]): string[] {
  const typed = words.at(-1) ?? '';
  let command = program;
  let position = 0;
  let awaitedValues: readonly string[] | undefined;
  for (const word of words.slice(0, -1)) {
    const option = command.options.find(({ long, short }) => word === long || word === short);
    const inner = command.commands.find((each) => each.name() === word);
    if (awaitedValues !== undefined) awaitedValues = undefined;
    else if (option !== undefined) awaitedValues = option.required ? (option.argChoices ?? []) : undefined;
    else if (inner !== undefined) command = inner;
    else if (!word.startsWith('-')) position++;
  }
  const flags = [...command.options.flatMap(({ long }) => long ?? []), '--help'];
  const names = command
    .createHelp()
    .visibleCommands(command)
    .map((each) => each.name());
  const others = [...names, ...(command.registeredArguments[position]?.argChoices ?? [])];
  return (awaitedValues ?? (typed.startsWith('-') ? flags : others)).filter((each) => each.startsWith(typed));
}

export function addCompletions(program: Command): void {
  program
    .command('completions')
    .description("print a shell's completion script")
    .addArgument(new Argument('<shell>').choices(Object.keys(SCRIPTS)))
    .action((shell: string) => print(SCRIPTS[shell] as string));
  program
    .command('__complete', { hidden: true })
    .argument('[words...]')
    .action((words: string[]) =>
      print(
        completionsOf(program, words)
          .map((each) => `${each}\n`)
          .join(''),
      ),
    );
}
