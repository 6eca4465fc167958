# Serves sales through ActiveRecord.
require "active_record"
require "socket"

ActiveRecord::Base.establish_connection(ENV["DATABASE_URL"])
ActiveRecord::Base.pluralize_table_names = false
class Stock < ActiveRecord::Base; end
class Sale < ActiveRecord::Base; end

def buy
  Stock.transaction do
    stock = Stock.lock(!ARGV[0].empty?).find(1)
    next "sold out" if stock.quantity < 1
    stock.update!(quantity: stock.quantity - 1)
    Sale.create!(item: 1)
    "sold"
  end
end

server = TCPServer.new("127.0.0.1", ENV["PORT"])
loop do
  client = server.accept
  client.write("HTTP/1.0 200 OK\r\n\r\n#{ActiveRecord::Base.connection_pool.with_connection { buy }}") if client.gets("\r\n\r\n")
  client.close
end
