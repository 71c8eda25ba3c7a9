@seeds=5
Feature: Recovery from a backup, mended
  Each segment of the log is archived within 3 seconds.

  Background:
    Given the project "."
    And the variable "ARCHIVE_TIMEOUT" is "3"
    When "psql -c 'CREATE TABLE orders AS SELECT 1 AS n'" runs on "db"
    And "pg_basebackup --checkpoint=fast --pgdata=/backup/base" runs on "db"
    And "psql -c 'INSERT INTO orders VALUES (2)'" runs on "db"
    And 0s to 5s pass
    And "psql -c 'INSERT INTO orders VALUES (3)'" runs on "db"

  Scenario: The full backup and its increments give back every order
    When 10s pass
    And "db" loses its disk for 1s
    Then the log of "db" shows "starting archive recovery" within 30s
    And "psql -Atc "SELECT string_agg(n::text, ',' ORDER BY n) FROM orders"" on "db" prints exactly "1,2,3" within 30s

  Scenario: Recovery to a point in time gives just the orders up to it
    When "psql -Atc 'SELECT now()' >/backup/target && sync" runs on "db"
    And "psql -c 'DELETE FROM orders' -c 'INSERT INTO orders VALUES (4)'" runs on "db"
    And 10s pass
    And "db" loses its disk for 1s
    Then the log of "db" shows "starting point-in-time recovery" within 30s
    And "psql -Atc "SELECT string_agg(n::text, ',' ORDER BY n) FROM orders"" on "db" prints exactly "1,2,3" within 30s
