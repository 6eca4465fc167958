// Serves sales through JDBC, which switches to named statements and binary values after a few uses.
import com.sun.net.httpserver.HttpServer;
import java.net.InetSocketAddress;
import java.sql.*;

public class Buy {
    static String buy(Connection db, String lock) throws SQLException {
        try (PreparedStatement select = db.prepareStatement("SELECT quantity FROM stock WHERE id = ? " + lock);
             PreparedStatement update = db.prepareStatement("UPDATE stock SET quantity = ? WHERE id = 1");
             PreparedStatement insert = db.prepareStatement("INSERT INTO sale (item) VALUES (1)")) {
            select.setInt(1, 1);
            ResultSet row = select.executeQuery();
            row.next();
            int quantity = row.getInt(1);
            if (quantity > 0) {
                update.setInt(1, quantity - 1);
                update.executeUpdate();
                insert.executeUpdate();
            }
            db.commit();
            return quantity > 0 ? "sold" : "sold out";
        }
    }

    public static void main(String[] arguments) throws Exception {
        var env = System.getenv();
        String url = "jdbc:postgresql://%s:%s/%s".formatted(env.get("PGHOST"), env.get("PGPORT"), env.get("PGDATABASE"));
        Connection db = DriverManager.getConnection(url, env.get("PGUSER"), env.get("PGPASSWORD"));
        db.setAutoCommit(false);
        HttpServer server = HttpServer.create(new InetSocketAddress("127.0.0.1", Integer.parseInt(env.get("PORT"))), 0);
        server.createContext("/", exchange -> {
            try (exchange) {
                byte[] body = buy(db, arguments[0]).getBytes();
                exchange.sendResponseHeaders(200, body.length);
                exchange.getResponseBody().write(body);
            } catch (SQLException error) {
                error.printStackTrace();
            }
        });
        server.start();
    }
}
