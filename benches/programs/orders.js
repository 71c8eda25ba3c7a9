// Formats, parses, sorts and groups orders. The argument is the number of rounds.

/** @param {number} state */
function round(state) {
  const orders = [];
  for (let i = 0; i < 20_000; i++) {
    state = (state * 48271) % 2147483647;
    const match = /(\w+) buys (\d+)/.exec(`c${state % 997} buys ${state % 10007}`);
    if (match) {
      orders.push({ customer: match[1], amount: Number(match[2]) });
    }
  }
  orders.sort((a, b) => a.amount - b.amount || (a.customer < b.customer ? -1 : 1));
  /** @type {Map<string, number>} */
  const totals = new Map();
  for (const { customer, amount } of orders) {
    totals.set(customer, (totals.get(customer) ?? 0) + amount);
  }
  return JSON.stringify([...totals]).length;
}

let sum = 0;
for (let seed = 1; seed <= Number(process.argv[2]); seed++) {
  sum += round(seed);
}
console.log(sum);
