module goclosetwice

go 1.19
