FLUSH PRIVILEGES;
CREATE DATABASE example;
CREATE TABLE example.numbers (n integer PRIMARY KEY);
CREATE USER client;
GRANT ALL ON example.* TO client;
