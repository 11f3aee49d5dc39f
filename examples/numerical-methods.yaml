id: numerical-methods
name: Numerical methods
pass_mark: 0.7

topics:
  - name: Errors and computer arithmetic
    competencies:
      - name: Absolute and relative error
        items:
          - {id: err-1, name: "Absolute error of 3.1 for 3.14", type: number, key: 0.04}
          - {id: err-2, name: "Relative error of 98 for 100", type: number, key: 0.02}
          - {id: err-3, name: "Round 2.71828 to four significant digits", type: number, key: 2.718}
          - {id: err-4, name: "Error bound of x + y, each within 0.05", type: number, key: 0.1}
          - {id: err-5, name: "Which errors add in a product?", options: [absolute, relative], key: relative}
          - {id: err-6, name: "Relative error of x^3 if that of x is 0.01", key: 0.03, tolerance: 0.001}
      - name: Floating-point numbers
        items:
          - {id: fp-1, name: "Significand bits of a double, with the hidden one", type: number, key: 53}
          - {id: fp-2, name: "Which are exact in binary?", options: [0.1, 0.25, 0.3, 0.5], key: [0.25, 0.5]}
          - {id: fp-3, name: "Loss of digits in subtracting close numbers", type: text, key: [cancellation, catastrophic cancellation]}
          - {id: fp-4, name: "Which law does floating-point addition break?", options: [associative, commutative], key: associative}
          - {id: fp-5, name: "Value of (1e20 + 1) - 1e20 in doubles", type: number, key: 0}
          - {id: fp-6, name: "Value of 0.0 / 0.0 in IEEE 754", options: [zero, one, infinity, NaN], key: NaN}

  - name: Nonlinear equations
    competencies:
      - name: Bisection
        items:
          - {id: bis-1, name: "First midpoint on [1, 2]", type: number, key: 1.5}
          - {id: bis-2, name: "Second midpoint for x^2 - 2 on [1, 2]", type: number, key: 1.25}
          - {id: bis-3, name: "Width of [0, 8] after five halvings", type: number, key: 0.25}
          - {id: bis-4, name: "Halvings to bring [0, 1] under a width of 0.001", type: number, key: 10}
          - {id: bis-5, name: "Required sign of f(a) f(b)", options: [negative, positive], key: negative}
          - id: bis-6
            name: "Bracket for x^3 - 5 on [1, 3] after one step"
            elements:
              - {id: left, type: number, key: 1}
              - {id: right, type: number, key: 2}
      - name: Newton's method
        items:
          - {id: newton-1, name: "One step for x^2 - 2 from 1", type: number, key: 1.5}
          - {id: newton-2, name: "Two steps for x^2 - 2 from 1", key: 1.4167, tolerance: 0.0005}
          - {id: newton-3, name: "Order of convergence at a simple root", type: number, key: 2}
          - {id: newton-4, name: "Convergence at a double root", options: [none, linear, quadratic, cubic], key: linear}
          - {id: newton-5, name: "One step for e^x - 2 from 0", type: number, key: 1}
          - {id: newton-6, name: "The method that replaces f' by a difference quotient", type: text, key: [secant, secant method]}

  - name: Linear systems
    competencies:
      - name: Gaussian elimination
        items:
          - {id: gauss-1, name: "Multiplier for the rows (2, 1) and (6, 8)", type: number, key: 3}
          - {id: gauss-2, name: "Second pivot for the rows (2, 1) and (6, 8)", type: number, key: 5}
          - {id: gauss-3, name: "Partial pivot of the column (1, -7, 4)", type: number, key: -7}
          - {id: gauss-4, name: "The work grows as n to which power?", type: number, key: 3}
          - {id: gauss-5, name: "Determinant with pivots 2, 3, 4 and one row swap", type: number, key: -24}
          - id: gauss-6
            name: "Solve x + y = 5, x - y = 1"
            elements:
              - {id: x, type: number, key: 3}
              - {id: y, type: number, key: 2}
      - name: Jacobi and Gauss-Seidel
        items:
          - {id: iter-1, name: "Jacobi's first x for 4x + y = 8, x + 2y = 6, from zero", type: number, key: 2}
          - {id: iter-2, name: "Jacobi's first y for the same system", type: number, key: 3}
          - {id: iter-3, name: "Gauss-Seidel's first y for the same system", type: number, key: 2}
          - {id: iter-4, name: "The spectral radius must be below", type: number, key: 1}
          - {id: iter-5, name: "Which uses new values at once?", options: [Jacobi, Gauss-Seidel], key: Gauss-Seidel}
          - {id: iter-6, name: "Which rows of (5, 1, 1), (2, 3, 2), (0, 1, 4) are dominant?", options: [1, 2, 3], key: [1, 3]}

  - name: Calculus
    topics:
      - name: Quadrature
        competencies:
          - name: Trapezoid rule
            items:
              - {id: trap-1, name: "x^2 on [0, 2] with one panel", type: number, key: 4}
              - {id: trap-2, name: "x^2 on [0, 2] with two panels", type: number, key: 3}
              - {id: trap-3, name: "Halving h divides the error by about", type: number, key: 4}
              - {id: trap-4, name: "Highest degree integrated exactly", type: number, key: 1}
              - {id: trap-5, name: "The estimate for a convex function is", options: [high, low, exact], key: high}
              - {id: trap-6, name: "1/x on [1, 2] with one panel", type: number, key: 0.75}
          - name: Simpson's rule
            items:
              - {id: simp-1, name: "x^3 on [0, 2]", type: number, key: 4}
              - {id: simp-2, name: "x^4 on [0, 2]", key: 6.667, tolerance: 0.005}
              - {id: simp-3, name: "Halving h divides the error by about", type: number, key: 16}
              - {id: simp-4, name: "Highest degree integrated exactly", type: number, key: 3}
              - {id: simp-5, name: "The number of subintervals must be", options: [even, odd, prime], key: even}
              - {id: simp-6, name: "1/x on [1, 2]", key: 0.6944, tolerance: 0.0005}
      - name: Differential equations
        competencies:
          - name: Euler's method
            items:
              - {id: euler-1, name: "One step of 0.1 for y' = y from y(0) = 1", type: number, key: 1.1}
              - {id: euler-2, name: "Two such steps", type: number, key: 1.21}
              - {id: euler-3, name: "Global order", type: number, key: 1}
              - {id: euler-4, name: "Largest stable step for y' = -10y", type: number, key: 0.2}
              - {id: euler-5, name: "One backward step of 1 for y' = -y from 1", type: number, key: 0.5}
              - {id: euler-6, name: "Which suits a stiff problem?", options: [forward, backward], key: backward}
          - name: Runge-Kutta methods
            items:
              - {id: rk-1, name: "Evaluations in a step of classical RK4", type: number, key: 4}
              - {id: rk-2, name: "Global order of Heun's method", type: number, key: 2}
              - {id: rk-3, name: "One Heun step of 0.2 for y' = y from 1", type: number, key: 1.22}
              - {id: rk-4, name: "One midpoint step of 1 for y' = t from y(0) = 0", type: number, key: 0.5}
              - {id: rk-5, name: "Weight of k2 in classical RK4", key: 0.3333, tolerance: 0.005}
              - {id: rk-6, name: "For y' = f(t), RK4 is which rule?", options: [midpoint, trapezoid, Simpson], key: Simpson}
