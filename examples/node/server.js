// A bank with one operation: POST /transfers with {"from": 1, "to": 2, "amount": 10}.
const { randomUUID } = require("node:crypto");
const { createServer } = require("node:http");
const { json } = require("node:stream/consumers");
const { Pool } = require("pg");

const pool = new Pool({ connectionString: process.env.DATABASE_URL });

/** @typedef {{from: number, to: number, amount: number}} Transfer */

/**
 * Each update locks its row, so two opposite transfers can wait for each other.
 * @param {import("pg").PoolClient} db
 * @param {Transfer} transfer
 */
async function transfer(db, { from, to, amount }) {
  await db.query("UPDATE account SET balance = balance - $2 WHERE id = $1", [from, amount]);
  await db.query("UPDATE account SET balance = balance + $2 WHERE id = $1", [to, amount]);
  const receipt = { id: randomUUID(), at: new Date() };
  await db.query("INSERT INTO transfer VALUES ($1, $2, $3, $4, $5)", [receipt.id, from, to, amount, receipt.at]);
  return receipt;
}

/**
 * @param {import("pg").PoolClient} db
 * @param {Transfer} parameters
 */
async function transferInOrder(db, parameters) {
  await db.query("SELECT FROM account WHERE id IN ($1, $2) ORDER BY id FOR NO KEY UPDATE", [parameters.from, parameters.to]);
  return transfer(db, parameters);
}

const handlers = new Map([["/transfers", transfer], ["/transfers-in-order", transferInOrder]]);

createServer(async (request, response) => {
  const handler = handlers.get(request.url);
  if (!handler) return response.writeHead(404).end();
  const db = await pool.connect();
  try {
    await db.query("BEGIN");
    const receipt = await handler(db, await json(request));
    await db.query("COMMIT");
    response.writeHead(201).end(JSON.stringify(receipt));
  } catch (error) {
    console.error(error.message);
    await db.query("ROLLBACK");
    response.writeHead(500).end();
  } finally {
    db.release();
  }
}).listen(process.env.PORT, "127.0.0.1");
