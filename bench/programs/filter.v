// Input for the synthesis benchmark: a small filter with a memory, multipliers and a state machine.
module filter(input clock, input reset, input [11:0] sample, output reg [27:0] sum);
    reg [11:0] history [0:7];
    reg [2:0] next;
    reg [1:0] state;

    always @(posedge clock) begin
        history[next] <= sample;
        next <= reset ? 0 : next + 1;
        case (state)
            0: begin sum <= history[0] * history[1]; state <= 1; end
            1: begin sum <= sum + history[2] * history[next]; state <= sum[0] ? 2 : 0; end
            default: begin sum <= sum >> history[3][3:0]; state <= 0; end
        endcase
    end
endmodule
