export type ShareStrategy = 'round_robin' | 'random' | 'sticky' | 'hash';

function hashText(text: string): number {
  let hash = 0x811c9dc5;
  for (let index = 0; index < text.length; index++)
    hash = Math.imul(hash ^ text.charCodeAt(index), 0x01000193);
  return (hash ^ (hash >>> 15)) >>> 0;
}

/** The subscribers of one `$share/<name>/<filter>`, of whom one gets each message. */
export class ShareGroup<Member> {
  readonly members: Member[] = [];
  private lastIndex = -1;

  add(member: Member): void {
    this.members.push(member);
  }

  remove(member: Member): void {
    const index = this.members.indexOf(member);
    this.members.splice(index, 1);
    if (index <= this.lastIndex) this.lastIndex--;
  }

  /** Where the search for a member starts. `publisherId` is undefined for the broker's own messages. */
  firstChoice(strategy: ShareStrategy, publisherId: string | undefined): number {
    if (strategy === 'random') return Math.floor(Math.random() * this.members.length);
    if (strategy === 'sticky') return Math.max(this.lastIndex, 0);
    if (strategy === 'hash' && publisherId !== undefined) return hashText(publisherId) % this.members.length;
    return this.lastIndex + 1;
  }

  /** The first member from `firstChoice` on that is willing, remembered as the last to take a message. */
  pick(firstChoice: number, isWilling: (member: Member) => boolean): Member | undefined {
    for (let step = 0; step < this.members.length; step++) {
      const index = (firstChoice + step) % this.members.length;
      const member = this.members[index] as Member;
      if (isWilling(member)) {
        this.lastIndex = index;
        return member;
      }
    }
    return undefined;
  }
}
