Feature: Rules for both protocols

  @rule-1 @must
  Scenario Outline: [<service>] Requested resources that exist are supplied
    Given the target has "A,B,C" for "<service>"
    When the Client subscribes to "A,B"
    Then the Client is sent "A,B"

    Examples:
      | service |
      | LDS     |
      | CDS     |
      | RDS     |
      | EDS     |

  @rule-1 @must
  Scenario Outline: [<service>] A missing name holds back no other
    Given the target has "A,B" for "<service>"
    When the Client subscribes to "B,Z"
    Then the Client is sent "B"

    Examples:
      | service |
      | LDS     |
      | CDS     |
      | RDS     |
      | EDS     |

  @rule-2 @must
  Scenario Outline: [<service>] Every response has a nonce
    Given the target has "A" for "<service>"
    When the Client subscribes to "A"
    Then the Client is sent "A"
    When the resource "A" is updated
    Then the Client is sent the change to "A"
    And every response has a nonce of its own

    Examples:
      | service |
      | LDS     |
      | CDS     |
      | RDS     |
      | EDS     |

  @rule-3 @must
  Scenario Outline: [<service>] The type URL matches the resources
    Given the target has "A" for "<service>"
    When the Client subscribes to "A"
    Then the Client is sent "A"
    And every response has the type URL of its resources

    Examples:
      | service |
      | LDS     |
      | CDS     |
      | RDS     |
      | EDS     |

  @rule-4 @must
  Scenario Outline: [<service>] Only the first request needs the node
    Given the target has "A,B" for "<service>"
    And the Client sends its node only once
    When the Client subscribes to "A"
    Then the Client is sent "A"
    When the resource "A" is updated
    Then the Client is sent the change to "A"
    When the resource "A" is updated
    Then the Client is sent the change to "A"

    Examples:
      | service |
      | LDS     |
      | CDS     |
      | RDS     |
      | EDS     |

  @rule-5 @must
  Scenario Outline: [<service>] No response names a resource twice
    Given the target has "A,B" for "<service>"
    When the Client subscribes to "A,B"
    Then the Client is sent "A,B"
    When the resource "A" is updated
    Then the Client is sent the change to "A"
    And no response names a resource twice

    Examples:
      | service |
      | LDS     |
      | CDS     |
      | RDS     |
      | EDS     |

  @rule-5 @must
  Scenario Outline: [<service>] A name beside a wildcard is sent once
    Given the target has "A,B" for "<service>"
    When the Client subscribes to "*,A"
    Then the server has had time to answer
    And no response names a resource twice

    Examples:
      | service |
      | LDS     |
      | CDS     |

  @rule-6 @should
  Scenario Outline: [<service>] An ACK gets no response
    Given the target has "A" for "<service>"
    When the Client subscribes to "A"
    Then the Client is sent "A"
    When the resource "A" is updated
    Then the Client is sent the change to "A"
    And the service never responds more than necessary

    Examples:
      | service |
      | LDS     |
      | CDS     |
      | RDS     |
      | EDS     |

  @rule-7 @should
  Scenario Outline: [<service>] Rejected content is not sent again
    Given the target has "A" for "<service>"
    And the Client stops answering
    When the Client subscribes to "A"
    Then the Client is sent "A"
    When the Client rejects the response
    Then the Client is sent no resource

    Examples:
      | service |
      | LDS     |
      | CDS     |
      | RDS     |
      | EDS     |

  @rule-7 @must
  Scenario Outline: [<service>] Later versions follow a NACK
    Given the target has "A" for "<service>"
    And the Client stops answering
    When the Client subscribes to "A"
    Then the Client is sent "A"
    When the Client rejects the response
    Then the server has had time to answer
    When the resource "A" is updated
    Then the Client is sent the change to "A"

    Examples:
      | service |
      | LDS     |
      | CDS     |
      | RDS     |
      | EDS     |

  @rule-8 @must
  Scenario Outline: [<service>] A new name is sent, though nothing has changed
    Given the target has "A,B" for "<service>"
    When the Client subscribes to "A"
    Then the Client is sent "A"
    When the Client subscribes to "B"
    Then the Client is sent "B"

    Examples:
      | service |
      | LDS     |
      | CDS     |
      | RDS     |
      | EDS     |

  @rule-8 @must
  Scenario Outline: [<service>] A name that was dropped and is wanted again is sent again
    Given the target has "A,B" for "<service>"
    When the Client subscribes to "A,B"
    Then the Client is sent "A,B"
    When the Client unsubscribes from "B"
    Then the server has had time to answer
    When the Client subscribes to "B"
    Then the Client is sent "B"

    Examples:
      | service |
      | LDS     |
      | CDS     |
      | RDS     |
      | EDS     |

  @rule-9 @must
  Scenario Outline: [<service>] A missing name is sent once it is created
    Given the target has "A" for "<service>"
    When the Client subscribes to "A,Z"
    Then the Client is sent "A"
    And the server has had time to answer
    When the resource "Z" is added
    Then the Client is sent "Z"

    Examples:
      | service |
      | LDS     |
      | CDS     |
      | RDS     |
      | EDS     |

  @rule-9 @must
  Scenario Outline: [<service>] A removed name is sent once it is back
    Given the target has "A,B" for "<service>"
    When the Client subscribes to "A,B"
    Then the Client is sent "A,B"
    When the resource "B" is removed
    Then the server has had time to answer
    When the resource "B" is added
    Then the Client is sent the change to "B"

    Examples:
      | service |
      | LDS     |
      | CDS     |
      | RDS     |
      | EDS     |

  @rule-10 @should
  Scenario Outline: [<service>] `*` gives the whole set, and what joins it
    Given the target has "A,B" for "<service>"
    When the Client subscribes to "*"
    Then the Client is sent "A,B"
    When the resource "C" is added
    Then the Client is sent "C"

    Examples:
      | service |
      | LDS     |
      | CDS     |

  @rule-11 @should
  Scenario Outline: [<service>] A first request with no names is a wildcard
    Given the target has "A,B" for "<service>"
    When the Client does a wildcard subscription
    Then the Client is sent "A,B"
    When the resource "A" is updated
    Then the Client is sent the change to "A"
    When the resource "C" is added
    Then the Client is sent "C"

    Examples:
      | service |
      | LDS     |
      | CDS     |

  @rule-12 @must
  Scenario Outline: [<service>] After a name, no names means nothing
    Given the target has "A,B" for "<service>"
    When the Client subscribes to "A"
    Then the Client is sent "A"
    When the Client unsubscribes from all resources
    And the resource "A" is updated
    Then the Client is sent no resource

    Examples:
      | service |
      | LDS     |
      | CDS     |
      | RDS     |
      | EDS     |

  @rule-13 @must
  Scenario Outline: [<service>] `*` and a name stand together
    Given the target has "A,B" for "<service>"
    When the Client subscribes to "*,A"
    Then the Client is sent "A,B"
    When the resource "B" is updated
    Then the Client is sent the change to "B"

    Examples:
      | service |
      | LDS     |
      | CDS     |

  @rule-13 @must
  Scenario Outline: [<service>] Dropping `*` keeps the names
    Given the target has "A,B" for "<service>"
    When the Client subscribes to "*,A"
    Then the Client is sent "A"
    When the Client unsubscribes from "*"
    Then the server has had time to answer
    When the resource "A" is updated
    Then the Client is sent the change to "A"

    Examples:
      | service |
      | LDS     |
      | CDS     |

  @rule-14 @should
  Scenario Outline: [<service>] One request has several names
    Given the target has "A,B,C" for "<service>"
    When the Client subscribes to "A,B,C"
    Then the Client is sent "A,B,C"
    When the resource "C" is updated
    Then the Client is sent the change to "C"

    Examples:
      | service |
      | LDS     |
      | CDS     |
      | RDS     |
      | EDS     |

  @rule-14 @should
  Scenario Outline: [<service>] Each name has a stream of its own
    Given the target has "A,B" for "<service>"
    When the Client subscribes to "A"
    Then the Client is sent "A"
    When the Client opens a second stream
    And the Client subscribes to "B"
    Then the Client is sent "B"
    When the resource "B" is updated
    Then the Client is sent the change to "B"

    Examples:
      | service |
      | LDS     |
      | CDS     |
      | RDS     |
      | EDS     |
