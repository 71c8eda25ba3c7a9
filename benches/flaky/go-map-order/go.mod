module gomaporder

go 1.19
