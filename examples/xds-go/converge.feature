Feature: A client converges, whatever happens to its connection

  Scenario Outline: [<service>] The state changes while streams break
    Given the target has "A,B,C" for "<service>"
    And the Client reconnects whenever its stream breaks
    When the Client subscribes to "A,B,C,D"
    And 1 second passes
    And the resource "A" is updated
    And the resource "D" is added
    And 1 second passes
    And the resource "B" is removed
    And the resource "A" is updated
    And 1 second passes
    Then the Client comes to hold what a new client is sent

    Examples:
      | service |
      | CDS     |
      | EDS     |
