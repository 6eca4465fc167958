// Serves sales through postgres.js, which describes a statement before it binds it.
const postgres = require("postgres");
const sql = (postgres.default ?? postgres)(process.env.DATABASE_URL);

require("http").createServer(async (request, response) => {
  response.end(await sql.begin(async sql => {
    const [{ quantity }] = await sql`SELECT quantity FROM stock WHERE id = ${1} ${sql.unsafe(process.argv[2])}`;
    if (quantity < 1) return "sold out";
    await sql`UPDATE stock SET quantity = ${quantity - 1} WHERE id = ${1}`;
    await sql`INSERT INTO sale (item) VALUES (${1})`;
    return "sold";
  }));
}).listen(process.env.PORT);
