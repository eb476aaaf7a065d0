-- The services' databases, beside `shop`. compose.yaml runs this when Postgres first starts.
CREATE DATABASE shop_inventory;
CREATE DATABASE shop_payment;
CREATE DATABASE shop_shipping;
