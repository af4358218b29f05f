import { z } from 'zod';
import { isValidFilter, isValidTopic, MAX_TOPIC_BYTES } from '../../mqtt/topic.js';
import { DEFAULT_VHOST } from '../../session/access.js';
import { MAX_PAGE_SIZE } from '../names.js';
import type { Page } from '../sorted-page.js';

/** What an MQTT string can hold. */
export const mqttText = z
  .string()
  .refine((text) => Buffer.byteLength(text) <= MAX_TOPIC_BYTES, `is over ${MAX_TOPIC_BYTES} bytes long`)
  .refine((text) => !/[\0\p{Cs}]/u.test(text), 'holds U+0000 or half a character');
export const topicName = mqttText.refine(isValidTopic, 'is not a topic: it is empty, or has + or #');
export const topicFilter = mqttText.refine(isValidFilter, 'is not a topic filter');

export const vhostField = z.string().default(DEFAULT_VHOST);
export const unixSeconds = z.int().describe('Unix seconds');

export function toUnixSeconds(timeMs: number): number {
  return Math.floor(timeMs / 1000);
}

export const PAGE = {
  offset: z.int().min(0).default(0),
  count: z.int().min(0).max(MAX_PAGE_SIZE).default(100),
};

export const TOTAL = { totalCount: z.int().describe('Of all pages') };

/** For a list that is short, or already in order. */
export function pageOf<Item>(items: readonly Item[], { offset, count }: Page): Item[] {
  return items.slice(offset, offset + count);
}
