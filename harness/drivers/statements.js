// Sends the statements that it is given through node-postgres: for each request with `serve`, or else once.
const [mode, ...statements] = process.argv.slice(2);
const pool = new (require("pg").Pool)({ connectionString: process.env.DATABASE_URL });

async function sendStatements() {
  const db = await pool.connect();
  for (const sql of statements) await db.query(sql.replace(":copy", "$1"), sql.includes(":copy") ? [process.env.PGWEAVE_COPY] : []);
  db.release();
}

if (mode === "serve") require("http").createServer((request, response) => sendStatements().then(() => response.end())).listen(process.env.PORT, "127.0.0.1");
else sendStatements().then(() => pool.end());
