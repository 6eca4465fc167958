// Serves sales through a pool of node-postgres.
const pool = new (require("pg").Pool)({ connectionString: process.env.DATABASE_URL });

require("http").createServer(async (request, response) => {
  const db = await pool.connect();
  await db.query("BEGIN");
  const text = `SELECT quantity FROM stock WHERE id = $1 ${process.argv[2]}`;
  const [{ quantity }] = (await db.query({ name: "look", text, values: [1] })).rows;
  if (quantity > 0) {
    await db.query("UPDATE stock SET quantity = $1 WHERE id = $2", [quantity - 1, 1]);
    await db.query("INSERT INTO sale (item) VALUES ($1)", [1]);
  }
  await db.query("COMMIT");
  db.release();
  response.end(quantity > 0 ? "sold" : "sold out");
}).listen(process.env.PORT);
