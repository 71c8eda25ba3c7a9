@seeds=4
Feature: A bank on two Ignite servers, broken
  Ten accounts start with 100 each, and three tellers move money between them.

  Background:
    Given the project "."

  Scenario: An ATOMIC cache loses updates
    Given the variable "ATOMICITY" is "ATOMIC"
    When 30s pass
    Then the log of "bank" shows "audited with 2 servers"
    And the property "the total stays 1000" holds

  Scenario: READ_COMMITTED loses updates
    Given the variable "ISOLATION" is "READ_COMMITTED"
    When 30s pass
    Then the log of "bank" shows "audited with 2 servers"
    And the property "the total stays 1000" holds

  Scenario: With no backup, a dead server takes money with it
    Given the variable "BACKUPS" is "0"
    When 2s to 5s pass
    And "server2" is killed
    Then the log of "bank" shows "audited with 1 servers" within 60s
    When 5s pass
    Then the property "the total stays 1000" holds
