import type { V1Volume, V1VolumeMount } from '@kubernetes/client-node';
import type { BrokerSpec } from '../resources/broker.js';
import { type Plugin, pluginOptions } from '../resources/plugin.js';
import { Problem } from './problem.js';

function directoryOf({ name }: Plugin): string {
  return `/etc/mercurio/plugins/${name}`;
}

export function pluginTable(plugin: Plugin): object {
  const path = `${directoryOf(plugin)}/${plugin.volume?.path ?? plugin.configMapRef?.key}`;
  return { name: plugin.name, path, ...pluginOptions.toToml(plugin) };
}

export function pluginVolumes({ plugins = [] }: BrokerSpec): V1Volume[] {
  return plugins.flatMap(({ name, configMapRef }) =>
    configMapRef ? [{ name: `plugin-${name}`, configMap: { name: configMapRef.name } }] : [],
  );
}

export function pluginMounts({ plugins = [], podTemplate }: BrokerSpec): V1VolumeMount[] {
  return plugins.map((plugin) => {
    const { name, volume } = plugin;
    if (volume && !podTemplate?.spec?.volumes?.some((each) => each.name === volume.name)) {
      throw new Problem('InvalidSpec', `plugin ${name}: spec.podTemplate.spec.volumes has no ${volume.name}`);
    }
    return { name: volume?.name ?? `plugin-${name}`, mountPath: directoryOf(plugin), readOnly: true };
  });
}
