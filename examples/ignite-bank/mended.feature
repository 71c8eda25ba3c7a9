@seeds=4
Feature: A bank on two Ignite servers, mended
  Ten accounts start with 100 each, and three tellers move money between them.

  Background:
    Given the project "."

  Scenario: OPTIMISTIC SERIALIZABLE keeps the total
    Given the variable "CONCURRENCY" is "OPTIMISTIC"
    And the variable "ISOLATION" is "SERIALIZABLE"
    When 30s pass
    Then the log of "bank" shows "audited with 2 servers"
    And the property "the total stays 1000" holds

  Scenario: With one backup, a dead server takes nothing
    Given the variable "BACKUPS" is "1"
    When 2s to 5s pass
    And "server2" is killed
    Then the log of "bank" shows "audited with 1 servers" within 60s
    When 5s pass
    Then the property "the total stays 1000" holds
